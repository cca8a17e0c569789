"""Tables 2 and 3 and Figures 4 and 5 of Do and Artières, on Peterson and Barney's vowels."""

import argparse
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import marginmix as mm
from benchmarks.common import DATA, EMMixtures, Split, print_table
from marginmix import trellis
from marginmix.trellis.graph import label_graph

N_SPLITS, N_STREAMS, N_VOWELS = 20, 400, 10
SPEAKERS = {"adults": 61, "all speakers": 76}  # the adults are numbered first
STAYING = {"uniform": 1 / N_VOWELS, "stay 0.5": 0.5}
KERNELS = {"KL": mm.kernels.KL(), "Phi": mm.kernels.Phi(), "Fisher": mm.kernels.Fisher()}
BASELINES = {f"EM, {n} components": EMMixtures(n) for n in (5, 10, 20, 50)} | {
    "One full Gaussian": EMMixtures(1, "full")
}
PAPER_ACCURACY = {
    **{"KL mixture": "77.5 (11)", "Phi mixture": "78.3 (10)", "Fisher mixture": "78.5 (12)"},
    **{"KL SVM": "76.2 (39)", "Phi SVM": "73.3 (39)", "Fisher SVM": "78.5 (40)"},
    **dict.fromkeys(list(BASELINES)[:-1], "73 to 78"),
}
PAPER_ERROR = {"KL mixture": 18.9, "Phi mixture": 18.1, "Fisher mixture": 18.1}
PAPER_ERROR["EM, 10 components"] = 22.9


def read_vowels():
    unused = ["type", "sex", "repetition", "f0", "f3"]
    return mm.read(DATA / "pbvowel/pb52.csv", "vowel", groups="speaker", ignore=unused)


def split_by_speaker(data, n_speakers, rng):
    """30 speakers train, and 31 others test."""
    speakers = 1 + rng.permutation(n_speakers)
    train, test = np.isin(data.groups, speakers[:30]), np.isin(data.groups, speakers[30:61])
    y = np.unique(data.y, return_inverse=True)[1]
    return Split(data.X[train], y[train], data.X[test], y[test]), data.groups[train]


def draw_streams(split, stay, rng):
    """Streams from a Markov chain of vowels, each state emitting a test row of its vowel."""
    rows_of = np.argsort(split.y_test, kind="stable").reshape(N_VOWELS, -1)
    labels = []
    for length in rng.integers(40, 81, N_STREAMS):
        moves = (rng.uniform(size=length) > stay) * rng.integers(1, N_VOWELS, length)
        labels.append((rng.integers(N_VOWELS) + moves.cumsum()) % N_VOWELS)
    picks = [rows_of[y, rng.integers(rows_of.shape[1], size=len(y))] for y in labels]
    return [split.X_test[rows] for rows in picks], labels


def decode(model, streams, stay):
    if isinstance(model, mm.MixtureClassifier):
        return mm.Segmenter(model, transitions=stay).fit().predict(streams)
    moves = np.log(np.where(np.eye(N_VOWELS), stay, (1 - stay) / (N_VOWELS - 1)))
    graph, joined = label_graph(np.zeros(N_VOWELS), moves, 1, False), mm.Sequences(streams)
    scores = np.split(model.class_log_likelihood(joined.values), joined.offsets[1:-1])
    return [trellis.best_path(graph, emissions) for emissions in scores]


def run_split(split, groups, rng):
    """For each model, its accuracy and size; and for each chain, its two error rates."""
    streams = {name: draw_streams(split, stay, rng) for name, stay in STAYING.items()}
    accuracies, errors, generative = {}, {}, {}
    for name, kernel in KERNELS.items():
        mixture = mm.MixtureClassifier(kernel=kernel, max_components=10)
        generative[f"{name} mixture"] = mixture.fit(split.X, split.y, groups=groups)
    generative |= {name: model.fit(split.X, split.y) for name, model in BASELINES.items()}
    for name, model in generative.items():
        accuracies[name] = 100 * model.score(*split[2:]), np.mean(model.n_components_)
        for chain, (X, y) in streams.items():
            edits = mm.metrics.edit_errors(y, decode(model, X, STAYING[chain]))
            errors[name, chain] = 100 * edits.rate_without_insertions, 100 * edits.rate
    for name, kernel in KERNELS.items():
        svm = mm.SVMClassifier(kernel=kernel, C=10).fit(split.X, split.y, groups=groups)
        accuracies[f"{name} SVM"] = 100 * svm.score(*split[2:]), svm.n_support_.mean()
    return accuracies, errors


def tables(data):
    accuracies, errors = (defaultdict(lambda: defaultdict(list)) for _ in range(2))
    for protocol, n_speakers in SPEAKERS.items():
        for seed in range(N_SPLITS):
            rng = np.random.default_rng(seed)
            split, groups = split_by_speaker(data, n_speakers, rng)
            by_model, by_chain = run_split(split.standardised(), groups, rng)
            for name, values in by_model.items():
                accuracies[name][protocol].append(values)
            for (name, chain), values in by_chain.items():
                errors[name][f"{protocol}, {chain}"].append(values)

    def show(title, results, paper, digits):
        def cell(values):
            (mean, second), spread = np.mean(values, axis=0), np.std(values, axis=0, ddof=1)[0]
            return f"{mean:.1f} ± {spread:.1f} ({second:.{digits}f})"

        rows = [
            [name, paper.get(name, ""), *map(cell, by.values())] for name, by in results.items()
        ]
        print_table(title, ["", "paper", *next(iter(results.values()))], rows)

    show(
        "Table 2: accuracy, % (components or support vectors a class)",
        accuracies,
        PAPER_ACCURACY,
        0,
    )
    show("Table 3: substitutions and deletions, % (with insertions)", errors, PAPER_ERROR, 1)


def figures(data, folder):
    split, groups = split_by_speaker(data, SPEAKERS["adults"], np.random.default_rng(0))
    X, y = split.standardised()[:2]
    em, selected = EMMixtures(10).fit(X, y), mm.MixtureClassifier(max_components=10)
    selected.fit(X, y, groups=groups)
    means = np.vstack([mixture.means_ for mixture in em.mixtures_]) * split.X.std(axis=0)
    for number, title, centres, labels in (
        (4, "EM's components", means + split.X.mean(axis=0), np.repeat(range(N_VOWELS), 10)),
        (5, "components selected with KL", split.X[selected.support_], y[selected.support_]),
    ):
        figure = Figure((5.2, 4.2), layout="constrained")
        axes = figure.subplots()
        axes.scatter(*split.X.T, c=y, cmap="tab10", s=9, alpha=0.45, linewidths=0)
        axes.scatter(*centres.T, c=labels, cmap="tab10", s=38, edgecolors="black")
        axes.set(xlabel="F1, Hz", ylabel="F2, Hz", title=f"Figure {number}: {title}")
        figure.savefig(folder / f"vowels-figure-{number}.png", dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figures", type=Path, default=Path("docs/figures"), help="their folder")
    folder, data = parser.parse_args().figures, read_vowels()
    warnings.simplefilter("ignore")
    folder.mkdir(parents=True, exist_ok=True)
    figures(data, folder)
    tables(data)


if __name__ == "__main__":
    main()

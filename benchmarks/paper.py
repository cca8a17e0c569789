"""The experiments of Liu, Kugler, Kuroyanagi and Iwata, and the cost of the joint fit."""

import argparse
import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.model_selection import StratifiedKFold, cross_val_score

import marginmix as mm
from benchmarks.common import LOADERS, best_time, print_table, with_one_grass_row

SIGMAS = 2.0 ** np.arange(-1, 6.01, 0.25)
METHODS = {
    "independent": {"calibration": "independent", "decoder": "average", "cv": "train"},
    "joint, as in the paper": {"calibration": "paper", "decoder": "average", "cv": "train"},
    "marginmix's default": {},
}
# Figure number, C, and the paper's best accuracy with independent and with joint sigmoids.
EXPERIMENTS = {
    "Segment": (3, 20, "92.19", "91.81"),
    "Optdigits": (4, 60, "97.27", "97.27"),
    "Satimage": (5, 10, "91.45", "91.80"),
    "Unbalanced Segment": (6, 20, "almost 10 lower", "no significant change"),
}


def classifier(C, sigma, method):
    return mm.SVMClassifier(C=C, gamma=1 / (2 * sigma**2), **METHODS[method])


def splits_of(name):
    if name == "Unbalanced Segment":  # the paper does not say which Grass row it kept
        return list(with_one_grass_row(LOADERS["segment"]()))
    return [LOADERS[name.lower()]().standardised()]


def sweep(splits, C, method):
    """Test accuracy by split and sigma, and each split's cross-validated choice of sigma."""
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    tested, validated = np.empty((2, len(splits), len(SIGMAS)))
    for at, sigma in enumerate(SIGMAS):
        model = classifier(C, sigma, method)
        for number, (X, y, X_test, y_test) in enumerate(splits):
            tested[number, at] = 100 * model.fit(X, y).score(X_test, y_test)
            validated[number, at] = cross_val_score(model, X, y, cv=folds).mean()
    return tested, validated.argmax(axis=1)


def save(figure, folder, number):
    figure.savefig(folder / f"paper-figure-{number}.png", dpi=90)


def draw_accuracy(name, curves, folder):
    figure = Figure((5.2, 3.4), layout="constrained")
    axes = figure.subplots()
    for method, curve in curves.items():
        axes.semilogx(SIGMAS, curve, marker=".", label=method, base=2)
    top = max(curve.max() for curve in curves.values())
    axes.set(xlabel=r"$\sigma$", ylabel="Test accuracy, %", ylim=(top - 25, min(top + 2, 100)))
    axes.set_title(f"Figure {EXPERIMENTS[name][0]}: {name}")
    figure.legend(loc="outside lower center", ncols=3, fontsize="small")
    axes.grid(alpha=0.3)
    save(figure, folder, EXPERIMENTS[name][0])


def draw_sigmoids(name, number, split, sigma, folder):
    """A and B of each machine, where P = 1 / (1 + exp(A f + B))."""
    figure = Figure((7, 4.6), layout="constrained")
    counts, *panels = figure.subplots(3, sharex=True, height_ratios=[1, 2, 2])
    for shift, method in zip((-0.2, 0.2), METHODS, strict=False):
        model = classifier(20, sigma, method).fit(split.X, split.y)
        sigmoids = model.calibrator_
        for axes, values in zip(panels, (sigmoids.slopes_, sigmoids.offsets_), strict=True):
            axes.bar(np.arange(len(values)) + shift, -values, 0.4, label=method)
    pairs = list(zip(*np.triu_indices(len(model.classes_), 1), strict=True))
    by_class = np.split(model.dual_coef_ != 0, np.cumsum(model.n_support_)[:-1], axis=1)
    n_support = [by_class[i][j - 1].sum() + by_class[j][i].sum() for i, j in pairs]
    counts.bar(range(len(pairs)), n_support, color="grey")
    counts.set(ylabel="Support\nvectors", title=rf"Figure {number}: {name}, $\sigma$ = {sigma:.1f}")
    panels[0].set_ylabel("A")
    panels[1].set_ylabel("B")
    names = [f"{model.classes_[i][:3]}-{model.classes_[j][:3]}".lower() for i, j in pairs]
    panels[1].set_xticks(range(len(pairs)), names, rotation=90)
    for label in panels[1].get_xticklabels():
        label.set_fontweight("bold" if "gra" in label.get_text() else "normal")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    save(figure, folder, number)


def reproduce(folder):
    rows, best_sigma = [], {}
    for name, (_, C, *in_paper) in EXPERIMENTS.items():
        splits, curves = splits_of(name), {}
        for method, published in zip(METHODS, [*in_paper, ""], strict=True):
            tested, chosen = sweep(splits, C, method)
            curves[method] = curve = tested.mean(axis=0)
            best_sigma[name, method] = sigma = SIGMAS[curve.argmax()]
            honest = tested[np.arange(len(splits)), chosen].mean()
            rows.append(
                [name, method, published, f"{curve.max():.2f} ({sigma:.1f})", f"{honest:.2f}"]
            )
        draw_accuracy(name, curves, folder)
    header = ["", "sigmoids", "paper", "best on test (sigma)", "cross-validated sigma"]
    print_table("Test accuracy, %", header, rows)
    for number, name in ((7, "Segment"), (8, "Unbalanced Segment")):
        sigma = best_sigma["Segment", "joint, as in the paper"]
        draw_sigmoids(name, number, splits_of(name)[0], sigma, folder)


def joint_fit_seconds(n_rows, n_classes, decoder):
    """On margins that are noisy differences of class scores."""
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % n_classes
    scores = (np.eye(n_classes)[y] + rng.normal(0, 0.3, (n_rows, n_classes))).astype(np.float32)
    first, second = np.triu_indices(n_classes, 1)
    margins = np.ascontiguousarray(scores[:, first] - scores[:, second])
    margins += 0.1 * rng.standard_normal(margins.shape, np.float32)
    return best_time(lambda: mm.JointCalibrator(decoder=decoder).fit(margins, y))


def cost():
    series = {
        "rows, with 10 classes": [(n_rows, 10) for n_rows in (4000, 16000, 64000, 256000)],
        "classes, with 4,000 rows": [(4000, n_classes) for n_classes in (16, 32, 64, 128)],
    }
    for axis, (name, sizes) in enumerate(series.items()):
        steps, rows = [size[axis] for size in sizes], []
        for decoder in ("wu-lin-weng", "price"):
            seconds = [joint_fit_seconds(*size, decoder) for size in sizes]
            exponent = np.polyfit(np.log(steps), np.log(seconds), 1)[0]
            rows.append([decoder, *(f"{1e3 * value:.0f}" for value in seconds), f"{exponent:.2f}"])
        print_table(f"Joint fit in ms, by {name}", ["", *steps, "exponent"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figures", type=Path, default=Path("docs/figures"), help="their folder")
    parser.add_argument("--cost-only", action="store_true", help="skip the paper's experiments")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if not options.cost_only:
        options.figures.mkdir(parents=True, exist_ok=True)
        reproduce(options.figures)
    cost()


if __name__ == "__main__":
    main()

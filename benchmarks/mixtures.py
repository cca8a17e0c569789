"""Mixtures beside EM's, and the segmenter beside hmmlearn."""

import tracemalloc

import numpy as np
from hmmlearn.hmm import GMMHMM, GaussianHMM
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import marginmix as mm
from benchmarks.common import DATA, LOADERS, EMMixtures, best_time, print_table, run_parts
from marginmix import trellis
from marginmix.trellis.graph import label_graph


def tables():
    rows = []
    for name in ("satimage", "pendigits"):
        X, y, X_test, y_test = LOADERS[name]().standardised()
        ours, em, svc = mm.MixtureClassifier(), EMMixtures(10).fit(X, y), SVC(C=10).fit(X, y)
        seconds = best_time(lambda: ours.fit(X, y), most_runs=2, enough_seconds=60)  # noqa: B023
        result = mm.metrics.scores(y_test, ours.predict_proba(X_test))
        accuracies = result.accuracy, em.score(X_test, y_test), svc.score(X_test, y_test)
        sizes = ours.n_components_.sum(), len(svc.support_)
        rows.append(
            [
                name,
                *(f"{100 * value:.1f}" for value in accuracies),
                *sizes,
                f"{sizes[0] / sizes[1]:.2f}",
                f"{result.calibration_error:.3f}",
                f"{seconds:.1f}",
            ]
        )
    header = ["", "mixture, %", "EM, %", "SVC, %", "components", "support vectors", "ratio"]
    print_table("Test accuracy and size", [*header, "calibration error", "fit, s"], rows)


def occupancy():
    train = mm.read(DATA / "occupancy/datatraining.txt", ignore="date")
    segmenter = mm.Segmenter().fit(train.X, train.y)
    hmm = GaussianHMM(2, "full")
    hmm.startprob_, hmm.transmat_ = np.full(2, 0.5), segmenter.transitions_
    hmm.means_ = np.array([train.X[train.y == label].mean(axis=0) for label in (0, 1)])
    hmm.covars_ = np.array([np.cov(train.X[train.y == label].T) for label in (0, 1)])
    models = {
        "Segmenter": segmenter,
        "SVM on each frame": make_pipeline(StandardScaler(), mm.SVMClassifier()).fit(
            train.X, train.y
        ),
        "hmmlearn, one full Gaussian a state": hmm,
    }
    rows = []
    for name in ("datatest", "datatest2"):
        test = mm.read(DATA / f"occupancy/{name}.txt", like=train.columns)
        for number, (title, model) in enumerate(models.items()):
            labels = model.predict(test.X)
            rows.append(
                [
                    f"{name} ({1 + np.count_nonzero(np.diff(test.y))} segments)" * (number == 0),
                    title,
                    f"{100 * np.mean(labels == test.y):.1f}",
                    f"{mm.metrics.boundary_f1(test.y, labels, tolerance=2):.2f}",
                    1 + np.count_nonzero(np.diff(labels)),
                ]
            )
    print_table("Occupancy", ["", "", "frames right, %", "boundary F1", "segments"], rows)


def as_hmmlearn(segmenter):
    """The same mixtures and transitions; a class with fewer components repeats its first."""
    mixture = segmenter.mixture_
    counts = mixture.n_components_
    places = np.arange(counts.max())
    is_real = places < counts[:, None]
    picks = (np.cumsum(counts) - counts)[:, None] + places * is_real
    hmm = GMMHMM(len(counts), counts.max(), covariance_type="diag")
    hmm.startprob_, hmm.transmat_ = np.full(len(counts), 1 / len(counts)), segmenter.transitions_
    hmm.means_, hmm.weights_ = mixture.components_[picks], mixture.weights_[picks] * is_real
    hmm.covars_ = np.broadcast_to(mixture.family_.sigma_**2, hmm.means_.shape)
    return hmm


def speed():
    rows = []
    for n_channels, lengths in ((2, (1000, 100_000, 1_000_000)), (13, (100_000,))):
        X, y = make_blobs(3000, n_channels, centers=10, cluster_std=n_channels, random_state=0)
        mixture = mm.MixtureClassifier(max_components=10).fit(X, y)
        segmenter = mm.Segmenter(mixture, transitions=0.9).fit()
        hmm, rng = as_hmmlearn(segmenter), np.random.default_rng(0)
        # The segmenter also calibrates the scores. Without that step the paths must be equal.
        graph = label_graph(np.zeros(10), np.log(segmenter.transitions_), 1, False)
        assert (trellis.best_path(graph, mixture.class_log_likelihood(X)) == hmm.predict(X)).all()
        for length in lengths:
            stream = X[rng.integers(len(X), size=length)]
            row = [f"{length:,} x {n_channels}"]
            for method in ("predict", "predict_proba"):
                ours, theirs = (
                    best_time(lambda: getattr(model, method)(stream))  # noqa: B023
                    for model in (segmenter, hmm)
                )
                row += [f"{1e3 * ours:.1f}", f"{theirs / ours:.1f}x"]
            tracemalloc.start()
            segmenter.predict(stream)
            rows.append([*row, tracemalloc.get_traced_memory()[1] >> 20])
            tracemalloc.stop()
    header = ["frames x channels", "labels, ms", "over hmmlearn", "posteriors, ms", "over hmmlearn"]
    print_table("Scoring and decoding, 10 classes", [*header, "peak MB for labels"], rows)


if __name__ == "__main__":
    run_parts(__doc__, tables, occupancy, speed)

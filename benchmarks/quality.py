"""The quality of the probabilities, and the speed of tuning, beside scikit-learn."""

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import marginmix as mm
from benchmarks.common import (
    LOADERS,
    Split,
    best_time,
    geometric_mean,
    print_table,
    run_parts,
    with_one_grass_row,
)

SETS = ["segment", "satimage", "optdigits", "pendigits", "pbvowel", "letter-3000"]


def contenders(**settings):
    models = {"marginmix": mm.SVMClassifier(**settings)}
    if "probability" in SVC().get_params():
        models["SVC(probability=True)"] = SVC(probability=True, random_state=0, **settings)
    for method in ("sigmoid", "temperature"):
        models[method] = CalibratedClassifierCV(SVC(**settings), method=method, ensemble=False)
    return models


def score(model, split):
    probabilities = model.fit(split.X, split.y).predict_proba(split.X_test)
    return mm.metrics.scores(split.y_test, probabilities, model.classes_)


def voting_accuracy(split, **settings):
    return SVC(**settings).fit(split.X, split.y).score(split.X_test, split.y_test)


def tables():
    results, voting = [], []
    for name in SETS:
        split = LOADERS[name]().standardised()
        settings = {"C": 10, "gamma": 1 / split.X.shape[1]}
        models = contenders(**settings)
        results.append([score(model, split) for model in models.values()])
        voting.append(voting_accuracy(split, **settings))
    accuracy, log_loss, brier, calibration_error = np.moveaxis(results, 2, 0)

    against_best = log_loss[:, 0] / log_loss[:, 1:].min(axis=1)
    rows = [
        [name, *(f"{value:.4f}" for value in values), f"{ratio:.3f}"]
        for name, values, ratio in zip(SETS, log_loss, against_best, strict=True)
    ]
    ratios = geometric_mean(log_loss[:, :1] / log_loss)
    rows.append(["marginmix over each, geometric mean", *(f"{ratio:.3f}" for ratio in ratios), ""])
    print_table("Test log-loss", ["", *models, "over the best peer"], rows)
    means = {"accuracy": accuracy, "Brier score": brier, "calibration error": calibration_error}
    rows = [
        [name, *(f"{mean:.4f}" for mean in values.mean(axis=0)), ""]
        for name, values in means.items()
    ]
    rows[0][-1] = f"{np.mean(voting):.4f}"
    print_table("Means over the sets", ["", *models, "voting"], rows)


def rare_class():
    segment, settings = LOADERS["segment"](), {"C": 20, "gamma": 0.01}

    def accuracy_and_recall(model, split):
        model.fit(split.X, split.y)
        if hasattr(model, "predict_proba"):
            predicted = model.classes_[model.predict_proba(split.X_test).argmax(axis=1)]
        else:
            predicted = model.predict(split.X_test)
        is_right = predicted == split.y_test
        return is_right.mean(), is_right[split.y_test == "GRASS"].mean()

    rows = []
    for name, model in (contenders(**settings) | {"voting": SVC(**settings)}).items():
        rare = np.mean([accuracy_and_recall(model, s) for s in with_one_grass_row(segment)], axis=0)
        whole, _ = accuracy_and_recall(model, segment.standardised())
        rows.append([name, *(f"{100 * value:.2f}" for value in (*rare, whole))])
    header = ["", "accuracy, %", "Grass recall, %", "accuracy with all 30 Grass rows, %"]
    print_table("Segment with one Grass row, over all 30 choices", header, rows)


def many_classes():
    X, y = make_blobs([40] * 200, 32, cluster_std=7, shuffle=False, random_state=1)
    train = np.arange(len(y)) % 40 < 20
    split = Split(X[train], y[train], X[~train], y[~train]).standardised()
    settings, rows = {"C": 10, "gamma": 1 / 32}, []
    for name, model in contenders(**settings).items():
        probabilities = model.fit(split.X, split.y).predict_proba(split.X_test)
        result = mm.metrics.scores(split.y_test, probabilities)
        values = result.accuracy, probabilities.max(axis=1).mean(), result.log_loss
        rows.append([name, *(f"{value:.4f}" for value in values)])
    rows.append(["voting", f"{voting_accuracy(split, **settings):.4f}", "", ""])
    print_table("200 classes of 20 rows", ["", "accuracy", "mean confidence", "log-loss"], rows)


def tuning():
    rows = []
    for name in ("segment", "digits", "satimage", "letter-3000"):
        split = LOADERS[name]().standardised()
        costs, gammas = [1, 10, 100, 1000], np.array([0.1, 0.3, 1, 3]) / split.X.shape[1]
        ours = mm.SVMClassifierCV(Cs=costs, gammas=gammas)
        theirs = GridSearchCV(
            CalibratedClassifierCV(SVC(), ensemble=False),
            {"estimator__C": costs, "estimator__gamma": gammas},
            scoring="neg_log_loss",
            n_jobs=-1,
        )
        seconds, losses = [], []
        for model in (ours, theirs):
            model.fit(*(part[:: len(split.y) // 200] for part in split[:2]))  # start the workers
            seconds.append(best_time(lambda: model.fit(split.X, split.y)))  # noqa: B023
            losses.append(
                mm.metrics.scores(split.y_test, model.predict_proba(split.X_test)).log_loss
            )
        times = [f"{value:.2f}" for value in seconds]
        rows.append(
            [name, *times, f"{seconds[1] / seconds[0]:.0f}x", *(f"{v:.4f}" for v in losses)]
        )
    header = ["", "marginmix, s", "GridSearchCV, s", "speed", "log-loss", "GridSearchCV's"]
    print_table("Tuning on a 4 x 4 grid", header, rows)


if __name__ == "__main__":
    run_parts(__doc__, tables, rare_class, many_classes, tuning)

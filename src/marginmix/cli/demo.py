"""``marginmix demo``: the main job on data that every installation has."""

import tempfile
import time
import warnings
from pathlib import Path

from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from marginmix.io.model_file import load, save
from marginmix.metrics import scores
from marginmix.svm.classifier import SVMClassifier


def run_demo() -> None:
    X, y = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, test_size=500, stratify=y, random_state=0)
    ours = SVMClassifier(C=10)
    models = {
        "marginmix SVMClassifier": ours,
        "scikit-learn CalibratedClassifierCV": CalibratedClassifierCV(SVC(C=10), ensemble=False),
    }
    if "probability" in SVC().get_params():
        models["scikit-learn SVC(probability=True)"] = SVC(C=10, probability=True, random_state=0)

    print(
        f"Handwritten digits: {len(X)} to train on and {len(X_test)} to test. RBF kernel, C=10.\n"
    )
    make_pipeline(StandardScaler(), ours).fit(X, y).predict_proba(X_test)  # compile, untimed
    print(f"{'':36} {'accuracy':>9} {'log-loss':>9} {'fit time':>10} {'predict':>10}")
    for name, classifier in models.items():
        model = make_pipeline(StandardScaler(), classifier)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            began = time.perf_counter()
            model.fit(X, y)
        fitted = time.perf_counter()
        probabilities = model.predict_proba(X_test)
        times = f"{(fitted - began) * 1e3:7.1f} ms {(time.perf_counter() - fitted) * 1e3:7.1f} ms"
        result = scores(y_test, probabilities)
        print(f"{name:36} {result.accuracy:9.4f} {result.log_loss:9.4f} {times}")

    with tempfile.TemporaryDirectory() as folder:
        save(ours, path := Path(folder, "digits.mmx"))
        report, size = load(path).report_, path.stat().st_size
    print(f"\nSaved and loaded again ({size // 1024} kB). Out of fold, the model had expected")
    print(f"an accuracy of {report.accuracy:.4f} and a log-loss of {report.log_loss:.4f}.")

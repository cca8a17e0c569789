"""A checked training set, and the steps from it to machines and probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from marginmix.arrays import Array, Floats, Ints, Matrix
from marginmix.kernels.base import Kernel
from marginmix.multiclass.codes import Code
from marginmix.multiclass.folds import rows_by_class, scoring_variants
from marginmix.multiclass.joint import Care
from marginmix.solver.expansion import Expansion
from marginmix.solver.training import Settings, Training
from marginmix.solver.worker import Machines
from marginmix.svm.calibrator import JointCalibrator
from marginmix.svm.labels import Labels
from marginmix.svm.machines import TrainedMachines
from marginmix.svm.novelty import Neighbourhood
from marginmix.threads import Threads


@dataclass(frozen=True)
class Problem:
    X: Matrix
    is_gram: bool
    labels: Labels
    sample_weights: Floats
    class_weights: Floats
    folds: Ints | None  # None if there is no calibration
    code: Code
    user_rows: Ints  # where each row stood in the user's X
    groups: Array | None = None
    wants_training_margins: bool = False

    @property
    def weights(self) -> Floats:
        return self.sample_weights * self.class_weights[self.labels.indices]

    def subset(self, rows: Ints) -> Self:
        if len(rows) == len(self.user_rows):
            return self
        return replace(
            self,
            X=self.X[np.ix_(rows, rows)] if self.is_gram else self.X[rows],
            labels=Labels(self.labels.classes, self.labels.indices[rows]),
            sample_weights=self.sample_weights[rows],
            folds=None if self.folds is None else self.folds[rows],
            groups=None if self.groups is None else self.groups[rows],
            user_rows=self.user_rows[rows],
        )

    def train(self, kernel: Kernel, costs: Sequence[float], settings: Settings) -> Training:
        labels, code = self.labels.indices, self.code
        machines = Machines(
            *(code.starts, code.classes, code.signs),
            class_starts=np.concatenate([[0], np.cumsum(self._class_counts())]),
            class_rows=rows_by_class(labels),
            weights=self.weights,
            folds=np.full(len(labels), -1) if self.folds is None else self.folds,
            costs=np.array(costs, np.float64),
        )
        variants = None if self.folds is None else scoring_variants(labels, self.folds)
        return Training(partial(kernel.on_training_rows, self.X), machines, variants, settings)

    def calibrate(
        self, calibrator: JointCalibrator, margins: Floats, threads: Threads, care: Care
    ) -> None:
        """Fit ``calibrator`` to the out-of-fold ``margins``, which this may change."""
        assert self.folds is not None
        labels, code = self.labels.indices, self.code
        in_sample = scoring_variants(labels, self.folds) == 0
        # A class's only row has margins near +1 on its own machines, and would have -1 if held
        # out. Others of its class will fall between.
        is_alone = (self._class_counts() == 1)[labels] & (not self.wants_training_margins)
        for row in np.flatnonzero(is_alone):
            margins[row, code.machines[code.classes == labels[row]]] = 0
        is_untested = np.bincount(labels[in_sample], minlength=code.n_classes) > 0
        calibrator._fit_checked(
            code, margins, self.labels, self.weights, is_untested, threads, care
        )

    def keep(
        self, kernel: Kernel, found: Expansion, precise: bool, rng: np.random.RandomState
    ) -> TrainedMachines:
        """What prediction needs of this problem."""
        support_labels = self.labels.indices[found.support]
        order = np.argsort(support_labels, kind="stable")
        support, positions = found.support[order], np.argsort(order).astype(np.uint32)
        return TrainedMachines(
            kernel,
            precise,
            found._replace(support=self.user_rows[support], positions=positions[found.positions]),
            np.bincount(support_labels, minlength=self.code.n_classes),
            np.empty((0, 0)) if self.is_gram else self.X[support],
            None if self.is_gram else Neighbourhood.of(self.X, support, rng),
        )

    def _class_counts(self) -> Ints:
        return np.bincount(self.labels.indices, minlength=self.code.n_classes)

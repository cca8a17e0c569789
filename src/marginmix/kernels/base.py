"""What the estimators need of a kernel."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from marginmix.arrays import Floats, Matrix
from marginmix.solver.expansion import Expansion
from marginmix.solver.training import TrainingKernel


class Scorer(NamedTuple):
    """Gives the margins of new rows, ``rows_at_once(n_rows)`` of them at a time."""

    margins: Callable[[Matrix], Floats]
    rows_at_once: Callable[[int], int]
    thread_safe: bool = True


class Kernel(Protocol):
    def on_training_rows(self, X: Matrix, precise: bool) -> TrainingKernel:
        """The solver's view of ``X``: in float64 if ``precise``, or else in what is fastest."""

    def scorer(self, support_vectors: Matrix, machines: Expansion, precise: bool) -> Scorer:
        """Prepare to predict. ``machines.support`` holds the support vectors' training rows."""

"""What the estimators need of a kernel."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, Self

from marginmix.arrays import ArrayLike, Floats, Matrix
from marginmix.solver.expansion import Expansion
from marginmix.solver.training import TrainingKernel


class Scorer(NamedTuple):
    """Gives the margins of new rows, ``rows_at_once(n_rows)`` of them at a time."""

    margins: Callable[[Matrix], Floats]
    rows_at_once: Callable[[int], int]
    thread_safe: bool = True


class Kernel(Protocol):
    """A kernel as the estimators use it."""

    def on_training_rows(self, X: Matrix, precise: bool) -> TrainingKernel:
        """The solver's view of ``X``: in float64 if ``precise``, or else in what is fastest."""

    def scorer(self, support_vectors: Matrix, machines: Expansion, precise: bool) -> Scorer:
        """Prepare to predict. ``machines.support`` holds the support vectors' training rows."""


class SampleKernel(Protocol):
    """A kernel that users pass as an object.

    Subclass ``sklearn.base.BaseEstimator``, so that its parameters can be searched and saved.
    """

    def fit(self, X: ArrayLike, y: ArrayLike = None) -> Self:
        """Learn from the training data. It may also take ``sample_weight`` and ``groups``."""

    def embed(self, X: ArrayLike) -> Floats:
        """The work that each sample needs once, as a row of numbers. Optional."""

    def block(self, first: Floats, second: Floats) -> Floats:
        """The kernel between the rows of two embeddings."""

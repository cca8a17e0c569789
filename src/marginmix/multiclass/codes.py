"""Output codes: which classes each binary machine opposes.

A code is a matrix of classes by machines with entries -1, 0 and +1. It is held by its nonzero
entries, since one-vs-one has only two in each column.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from marginmix.arrays import ArrayLike, Bools, Floats, Ints

_MOST_CLASSES_FOR_COMPLETE = 12
_RANDOM_DRAWS = 200


class Code(NamedTuple):
    """Machine m has the entries ``starts[m]:starts[m + 1]``, its positive classes first."""

    n_classes: int
    starts: Ints
    classes: Ints
    signs: Floats

    @classmethod
    def from_matrix(cls, matrix: Ints) -> Self:
        machines, classes = np.nonzero(matrix.T)
        signs = matrix[classes, machines].astype(np.float64)
        order = np.lexsort((-signs, machines))
        starts = np.searchsorted(machines, np.arange(matrix.shape[1] + 1))
        return cls(len(matrix), starts, classes[order], signs[order])

    @property
    def n_machines(self) -> int:
        return len(self.starts) - 1

    @property
    def machines(self) -> Ints:
        """The machine of each entry."""
        return np.repeat(np.arange(self.n_machines), np.diff(self.starts))

    @property
    def is_pairwise(self) -> bool:
        """Whether there is exactly one machine for each pair of classes, and no other."""
        if not len(self.classes) == 2 * self.n_machines == self.n_classes * (self.n_classes - 1):
            return False
        first, second = np.sort(self.classes.reshape(-1, 2)).T
        return bool(np.bincount(first * self.n_classes + second).max() == 1)

    def matrix(self) -> Ints:
        matrix = np.zeros((self.n_classes, self.n_machines), np.int8)
        matrix[self.classes, self.machines] = self.signs
        return matrix

    def among(self, present: Bools) -> tuple["Code", Bools]:
        """The code for the ``present`` classes alone, and which machines still have two sides."""
        if present.all():
            return self, np.ones(self.n_machines, bool)
        matrix = self.matrix()[present]
        useful = _has_two_sides(matrix)
        return Code.from_matrix(matrix[:, useful]), useful

    def check(self) -> None:
        """Raise unless compiled code can follow these indices."""
        is_sound = (
            self.starts.dtype == self.classes.dtype == np.int64
            and self.signs.dtype == np.float64
            and self.starts.ndim == self.classes.ndim == 1
            and self.starts[0] == 0
            and self.classes.shape == self.signs.shape == (self.starts[-1],)
            and np.diff(self.starts).min() >= 2
            and self.classes.min() >= 0
            and self.classes.max() + 1 == self.n_classes <= len(self.classes)
            and (abs(self.signs) == 1).all()
        )
        if not is_sound:
            raise ValueError("the code's entries are inconsistent")


def make_code(code: str | ArrayLike, n_classes: int, rng: np.random.RandomState) -> Code:
    """The code with this name, or a user's matrix once it is checked."""
    if not isinstance(code, str):
        return Code.from_matrix(_checked(code, n_classes))
    if code != "ovo" and code not in _MATRICES:
        names = ", ".join(map(repr, ["ovo", *_MATRICES]))
        raise ValueError(f"code must be one of {names}, or a matrix; got {code!r}.")
    if n_classes == 2:
        return Code.from_matrix(np.array([[-1], [1]]))
    if code == "ovo":
        pairs = np.column_stack(np.triu_indices(n_classes, 1))
        signs = np.tile([1.0, -1.0], len(pairs))
        return Code(n_classes, np.arange(0, pairs.size + 1, 2), pairs.ravel(), signs)
    return Code.from_matrix(_MATRICES[code](n_classes, rng))


def _complete(n_classes: int) -> Ints:
    """Every way of splitting the classes in two."""
    if n_classes > _MOST_CLASSES_FOR_COMPLETE:
        raise ValueError(
            f"code='complete' would need 2^{n_classes - 1} - 1 machines for {n_classes} classes; "
            f"it takes at most {_MOST_CLASSES_FOR_COMPLETE} classes. Use code='dense'."
        )
    splits = np.arange(1, 2 ** (n_classes - 1))
    return 1 - 2 * (splits >> np.arange(n_classes)[::-1, None] & 1)


def _random(
    n_classes: int, rng: np.random.RandomState, machines_a_bit: int, entries: list[int]
) -> Ints:
    """Of many random codes, the one whose two nearest classes are furthest apart."""
    n_machines = math.ceil(machines_a_bit * math.log2(n_classes))
    best, best_distance = np.empty((0, 0), int), 0.0
    for _ in range(_RANDOM_DRAWS):
        draw = rng.choice(entries, (n_classes, 4 * n_machines))
        draw = draw[:, _has_two_sides(draw)]
        draw *= draw[abs(draw).argmax(axis=0), np.arange(draw.shape[1])]  # a mirror is a repeat
        firsts = {column.tobytes(): at for at, column in reversed(list(enumerate(draw.T)))}
        draw = draw[:, sorted(firsts.values())[:n_machines]]
        signs = draw.astype(np.float32)
        distance = (draw.shape[1] - signs @ signs.T)[np.triu_indices(n_classes, 1)].min() / 2
        if distance > best_distance and not len(_never_opposed(draw)):
            best, best_distance = draw, distance
    return best


_MATRICES: dict[str, Callable[[int, np.random.RandomState], Ints]] = {
    "ovr": lambda n_classes, rng: 2 * np.eye(n_classes, dtype=int) - 1,
    "complete": lambda n_classes, rng: _complete(n_classes),
    "ordinal": lambda n_classes, rng: 2 * np.tri(n_classes, n_classes - 1, -1, int) - 1,
    "dense": lambda n_classes, rng: _random(n_classes, rng, 10, [-1, 1]),
    "sparse": lambda n_classes, rng: _random(n_classes, rng, 15, [-1, 0, 0, 1]),
}


def _has_two_sides(matrix: Ints) -> Bools:
    return matrix.max(axis=0) * matrix.min(axis=0) < 0


def _never_opposed(matrix: Ints) -> Ints:
    """The pairs of classes that no machine tells apart."""
    opposed = (matrix > 0).astype(np.float32) @ (matrix < 0).astype(np.float32).T
    return np.argwhere(np.triu(opposed + opposed.T == 0, 1))


def _checked(code: ArrayLike, n_classes: int) -> Ints:
    matrix = np.asarray(code)
    if matrix.ndim != 2 or len(matrix) != n_classes or not matrix.size:
        raise ValueError(
            f"A code matrix needs a row for each of the {n_classes} classes and a column for "
            f"each machine; got shape {matrix.shape}."
        )
    if matrix.dtype.kind not in "if" or not np.isin(matrix, (-1, 0, 1)).all():
        raise ValueError("A code matrix may hold only -1, 0 and +1.")
    if len(one_sided := np.flatnonzero(~_has_two_sides(matrix))):
        raise ValueError(f"Column {one_sided[0]} of the code matrix needs both a -1 and a +1.")
    if len(pairs := _never_opposed(matrix)):
        raise ValueError(
            f"No machine tells rows {pairs[0, 0]} and {pairs[0, 1]} of the code matrix apart: "
            "give them opposite signs in some column."
        )
    return matrix.astype(np.int8)

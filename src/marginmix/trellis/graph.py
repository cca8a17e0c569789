"""The graph: states that each emit from one column of scores, and weighted arcs between them."""

from typing import NamedTuple, Self

import numpy as np

from marginmix.arrays import Floats, Ints


class Graph(NamedTuple):
    """The arcs into state s are ``starts[s]:starts[s + 1]``. Weights are logarithms."""

    columns: Ints  # the column of emission scores that each state reads
    initial: Floats
    final: Floats
    starts: Ints
    sources: Ints
    weights: Floats
    factors: Floats  # exp(weights)

    @classmethod
    def of(
        cls,
        columns: Ints,
        initial: Floats,
        final: Floats,
        sources: Ints,
        targets: Ints,
        weights: Floats,
    ) -> Self:
        order = np.flatnonzero(weights > -np.inf)
        order = order[np.argsort(targets[order], kind="stable")]
        starts = np.searchsorted(targets[order], np.arange(len(columns) + 1))
        with np.errstate(over="ignore"):
            factors = np.exp(weights[order])
        arcs = sources[order].astype(np.uint32), weights[order], factors
        return cls(columns, initial, final, starts.astype(np.uint64), *arcs)

    def reversed(self) -> "Graph":
        """The graph of the same paths, walked backwards."""
        targets = np.repeat(np.arange(len(self.columns)), np.diff(self.starts).astype(np.int64))
        return Graph.of(self.columns, self.final, self.initial, targets, self.sources, self.weights)


def label_graph(initial: Floats, transitions: Floats, min_duration: int, can_cut: bool) -> Graph:
    """A Markov chain of labels, limited to paths that keep each for ``min_duration`` frames.

    A label is a chain of that many states. With ``can_cut``, a path may end partway along one.
    """
    n_labels = len(initial)
    states = np.arange(n_labels * min_duration).reshape(n_labels, min_duration)
    first, last = states[:, 0], states[:, -1]
    # From a label's last state, staying loops and switching enters another's first state.
    entered = np.where(np.eye(n_labels, dtype=bool), last, first)
    sources = np.concatenate([states[:, :-1].ravel(), np.repeat(last, n_labels)])
    targets = np.concatenate([states[:, 1:].ravel(), entered.ravel()])
    weights = np.concatenate(
        [np.repeat(transitions.diagonal(), min_duration - 1), transitions.ravel()]
    )
    begins, ends = np.full((2, states.size), -np.inf)
    begins[first], ends[states if can_cut else last] = initial, 0
    return Graph.of(states.ravel() // min_duration, begins, ends, sources, targets, weights)

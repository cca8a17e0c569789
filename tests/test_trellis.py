"""The trellis against enumeration of every path."""

import itertools
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from marginmix import trellis
from marginmix.trellis import inference
from marginmix.trellis.graph import label_graph


def enumerate_paths(columns, initial, final, moves, emissions):
    paths = np.array(list(itertools.product(range(len(columns)), repeat=len(emissions))))
    scores = (
        initial[paths[:, 0]] + final[paths[:, -1]] + moves[paths[:, :-1], paths[:, 1:]].sum(axis=1)
    )
    return paths, scores + emissions[np.arange(len(emissions)), columns[paths]].sum(axis=1)


def marginals(labelled_paths, scores, n_columns):
    return np.einsum("p,ptc->tc", softmax(scores), np.eye(n_columns)[labelled_paths])


@pytest.mark.parametrize("block", [1, 10**6])
@pytest.mark.parametrize("seed", range(30))
def test_random_sparse_graphs(seed, block, monkeypatch):
    monkeypatch.setattr(inference, "SCORES_A_BLOCK", block)
    rng, spread = np.random.default_rng(seed), [1, 1000][seed % 2]

    def sparse_scores(*shape):
        return np.where(rng.uniform(size=shape) < 0.35, -np.inf, rng.normal(0, spread, shape))

    columns, moves = rng.integers(3, size=4), sparse_scores(4, 4)
    initial, final = sparse_scores(2, 4)
    emissions = rng.normal(0, spread, (rng.integers(1, 8), 3))
    sources, targets = np.divmod(np.arange(16), 4)
    graph = trellis.Graph.of(columns, initial, final, sources, targets, moves.ravel())
    paths, scores = enumerate_paths(columns, initial, final, moves, emissions)
    if scores.max() == -np.inf:
        with pytest.raises(trellis.NoPathError):
            trellis.best_path(graph, emissions)
        return
    found = np.ravel_multi_index(trellis.best_path(graph, emissions), (4,) * len(emissions))
    assert scores[found] == pytest.approx(scores.max())
    assert_allclose(
        trellis.posteriors(graph, emissions), marginals(columns[paths], scores, 3), atol=1e-9
    )


@pytest.mark.parametrize("min_duration", [1, 2, 3])
def test_a_least_duration_only_removes_paths(min_duration):
    rng, zeros = np.random.default_rng(0), np.zeros(3)
    moves, emissions = np.log(rng.dirichlet(np.ones(3), 3)), rng.normal(0, 2, (8, 3))
    paths, scores = enumerate_paths(np.arange(3), zeros, zeros, moves, emissions)
    shortest = np.array(
        [min(len(list(run)) for _, run in itertools.groupby(path)) for path in paths]
    )
    scores[shortest < min_duration] = -np.inf
    graph = label_graph(zeros, moves, min_duration, can_cut=False)
    assert_array_equal(graph.columns[trellis.best_path(graph, emissions)], paths[scores.argmax()])
    assert_allclose(trellis.posteriors(graph, emissions), marginals(paths, scores, 3), atol=1e-12)


def test_memory_does_not_grow_with_frames_times_states():
    graph = label_graph(np.zeros(2), np.log([[0.9, 0.1], [0.1, 0.9]]), 200, can_cut=False)
    labels = np.arange(100_000) // 1000 % 2
    emissions = np.eye(2)[labels]
    trellis.best_path(graph, emissions[:300])  # compile
    tracemalloc.start()
    path = trellis.best_path(graph, emissions)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(graph.columns[path], labels)
    assert peak < 30e6  # the whole table would take 320 MB

"""Margins: each machine is a weighted sum of kernel values, plus a bias."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from marginmix import simd
from marginmix.arrays import Floats, Ints, Matrix, expect_array
from marginmix.simd import LANES, entry, vectors
from marginmix.solver.points import Points
from marginmix.solver.source import PYTHON, RowSource, allocate_panel, fill_block, sparse_dot


class Expansion(NamedTuple):
    """Machines over shared support vectors: a sparse matrix with a row for each machine."""

    support: Ints  # the support vectors' rows in the source
    starts: Ints
    positions: Ints  # into ``support``
    coef: Floats
    biases: Floats

    @classmethod
    def of(cls, starts: Ints, rows: Ints, coef: Floats, biases: Floats) -> "Expansion":
        """Build one from coefficients on the source's ``rows``, keeping only the rows in use."""
        used = np.bincount(rows) > 0
        positions = (np.cumsum(used, dtype=np.uint32) - np.uint32(1))[rows]
        return cls(np.flatnonzero(used), starts.astype(np.uint64), positions, coef, biases)

    def as_matrix(self) -> Matrix:
        indices = (self.positions.astype(np.int64), self.starts.astype(np.int64))
        return sparse.csr_array((self.coef, *indices), (len(self.biases), len(self.support)))

    def check(self, n_machines: int) -> None:
        """Raise unless compiled code can follow these indices."""
        expect_array("support indices", self.support, np.int64, (-1,))
        expect_array("biases", self.biases, np.float64, (n_machines,))
        expect_array("machines' starts", self.starts, np.uint64, (n_machines + 1,))
        expect_array("coefficients", self.coef, np.float64, (int(self.starts[-1]),))
        expect_array("coefficients' positions", self.positions, np.uint32, self.coef.shape)
        if (self.starts[:-1] > self.starts[1:]).any() or (
            self.positions >= len(self.support)
        ).any():
            raise ValueError("the coefficients point outside the support vectors")


def rows_at_once(source: RowSource, machines: Expansion, n_rows: int) -> int:
    """A share of ``n_rows`` that repays a thread, yet is quick to finish and light on memory."""
    terms = source.points.n_terms
    work_a_row = len(machines.support) * (terms + 16) + 4 * len(machines.coef) + 1
    by_threads = max(n_rows // 16, 10_000_000 // work_a_row)
    by_time = 4_000_000_000 // work_a_row
    by_memory = 500_000 // (len(machines.biases) + terms)
    return simd.padded(max(min(by_threads, by_time, by_memory), 1))


def margins(source: RowSource, machines: Expansion, targets: Points, columns: Ints) -> Floats:
    """The margins of the ``columns`` of ``targets``, one column a machine."""
    dtype, n_support = targets.values.dtype, len(machines.support)
    width = 16 * LANES if source.method == PYTHON else LANES
    padded = np.empty(simd.padded(len(columns)), np.int64)
    padded[: len(columns)], padded[len(columns) :] = columns, columns[-1]
    panel = allocate_panel(source)
    block = simd.aligned_empty((n_support, width), dtype)
    out = np.empty((len(padded), len(machines.biases)))
    _margins(source, machines, targets, padded, panel, block, np.arange(n_support), out)
    return out[: len(columns)]


@entry
def _margins(
    source: RowSource,
    machines: Expansion,
    targets: Points,
    columns: Ints,
    panel: Floats,
    block: Floats,
    block_rows: Ints,
    out: Floats,
) -> None:
    support, starts, positions, coef, biases = machines
    for first in range(0, len(columns), block.shape[1]):
        group = columns[first : first + block.shape[1]]
        fill_block(source, support, targets, group, panel, block, block_rows)
        for k in range(len(group) // LANES):
            kernel = vectors(block)[:, k]
            for machine in range(len(biases)):
                sums = sparse_dot(starts[machine], starts[machine + 1], positions, coef, kernel)
                sums += biases[machine]
                for lane in range(LANES):
                    out[first + k * LANES + lane, machine] = simd.lane_of(sums, lane)

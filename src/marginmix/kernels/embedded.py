"""The solver's view of a kernel object, such as ``KL`` or a user's own."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from marginmix.arrays import Floats, Matrix, Record
from marginmix.kernels.base import Kernel, SampleKernel, Scorer
from marginmix.kernels.gram import FunctionKernel
from marginmix.kernels.vector import VectorKernel, sample_rows
from marginmix.solver.expansion import Expansion
from marginmix.solver.training import TrainingKernel
from marginmix.threads import map_spans, spans

_ROWS_AT_ONCE = 2048


def is_kernel_object(kernel: Any) -> bool:
    return all(hasattr(kernel, name) for name in ("fit", "block")) and not isinstance(kernel, type)


@dataclass(frozen=True, eq=False)
class EmbeddedKernel(Record):
    kernel: SampleKernel  # fitted
    rbf: VectorKernel | None  # on the embedding, if that is what ``block`` computes
    gram_bytes: int

    @classmethod
    def for_data(cls, X: Matrix, kernel: SampleKernel, gram_bytes: int) -> Self:
        general = cls(kernel, None, gram_bytes)
        if (gamma := getattr(kernel, "rbf_gamma", None)) is None:
            return general
        rbf = VectorKernel.for_data(general._embed(sample_rows(X)), "rbf", float(gamma), 1, 0.0)
        return cls(kernel, rbf, gram_bytes)

    def on_training_rows(self, X: Matrix, precise: bool) -> TrainingKernel:
        return self._on_embedding.on_training_rows(self._embed(X), precise)

    def scorer(self, support_vectors: Matrix, machines: Expansion, precise: bool) -> Scorer:
        inner = self._on_embedding.scorer(self._embed(support_vectors), machines, precise)
        return Scorer(
            lambda X: inner.margins(self._embed(X)), inner.rows_at_once, thread_safe=False
        )

    def check(self, support_vectors: Matrix) -> None:
        if self.rbf is not None:
            self.rbf.check(self._embed(support_vectors[:1]))

    @property
    def _on_embedding(self) -> Kernel:
        return self.rbf or FunctionKernel(self.kernel.block, self.gram_bytes)

    def _embed(self, X: Matrix) -> Floats:
        if sparse.issparse(X):
            raise ValueError(f"{type(self.kernel).__name__} needs dense input, not sparse.")
        embed = getattr(self.kernel, "embed", np.asarray)
        shares = spans(len(X), _ROWS_AT_ONCE) or [slice(0)]
        embedded = map_spans(lambda span: np.asarray(embed(X[span]), np.float64), shares, n_jobs=1)
        if embedded.ndim != 2 or len(embedded) != len(X) or not np.isfinite(embedded).all():
            raise ValueError(
                "The kernel's embed must give a row of finite numbers for each sample."
            )
        return embedded

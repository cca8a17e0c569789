"""The contract of a decoder, which turns the machines' logits into a score for each class.

Decoders work on ``LANES`` rows at once, in float64: every argument is an array of vectors.
"""

from typing import NamedTuple

from marginmix.arrays import Floats
from marginmix.multiclass.codes import Code
from marginmix.simd import Vector, Vectors, exp, helper


class Decoder(NamedTuple):
    """Each decoder is a subclass that implements ``decode`` and, to be fitted, ``pull_back``."""

    code: Code
    class_sizes: Floats

    @property
    def work_size(self) -> int:
        """How many vectors of ``work`` it needs."""
        return 2 * self.code.n_machines + 2 * self.code.n_classes


def decode(decoder: Decoder, logits: Vectors, work: Vectors, scores: Vectors) -> None:
    """Set ``scores`` to the classes' log-probabilities, up to a constant."""
    raise NotImplementedError("only compiled code calls this")


def pull_back(decoder: Decoder, work: Vectors, score_slopes: Vectors, logits: Vectors) -> None:
    """Replace ``logits`` by a loss's derivatives in them, given those in the scores.

    ``work`` is as ``decode`` left it. ``score_slopes`` sums to zero, and may be overwritten.
    """
    raise NotImplementedError("only compiled code calls this")


@helper
def sigmoid_pair(logit: Vector) -> tuple[Vector, Vector]:
    """The probabilities of the positive and the negative side, each accurate when tiny."""
    odds_against = exp(0 - logit)
    positive = 1 / (1 + odds_against)
    return positive, positive * odds_against

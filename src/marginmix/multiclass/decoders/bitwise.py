"""Decoders for any code, which score a class by how likely the bits of its code word are."""

from marginmix import simd
from marginmix.multiclass.codes import Code
from marginmix.multiclass.decoders.base import Decoder, decode, pull_back, sigmoid_pair
from marginmix.simd import Vectors, exp, helper, implements, log


class Average(Decoder):
    """The mean of the bits' probabilities (equation 7 of Liu et al.), normalised."""


class Product(Decoder):
    """The product of the bits' probabilities, normalised."""


class Passerini(Decoder):
    """That product, plus an equal share of the probability that falls on no code word."""


@helper
def _sum_by_class(code: Code, by_side: Vectors, totals: Vectors) -> None:
    """Sum over each class's machines; ``by_side`` has a machine's positive, then negative value."""
    for label in range(len(totals)):
        totals[label] = 0
    for machine in range(len(code.starts) - 1):
        for entry in range(code.starts[machine], code.starts[machine + 1]):
            totals[code.classes[entry]] += by_side[2 * machine + (code.signs[entry] < 0)]


@helper
def _sum_by_machine(code: Code, by_side: Vectors, by_class: Vectors, totals: Vectors) -> None:
    """The transpose of ``_sum_by_class``, with each term weighted by its ``by_side``."""
    for machine in range(len(totals)):
        total = simd.splat(0, totals)
        for entry in range(code.starts[machine], code.starts[machine + 1]):
            weight = by_side[2 * machine + (code.signs[entry] < 0)]
            total = simd.fma(weight, by_class[code.classes[entry]], total)
        totals[machine] = total


@implements(decode, Average)
def _average(decoder: Decoder, logits: Vectors, work: Vectors, scores: Vectors) -> None:
    code, totals = decoder.code, work[2 * len(logits) :][: len(scores)]
    for machine in range(len(logits)):
        work[2 * machine], work[2 * machine + 1] = sigmoid_pair(logits[machine])
    _sum_by_class(code, work, totals)
    n_bits = scores
    for label in range(len(scores)):
        n_bits[label] = 0
    for label in code.classes:
        n_bits[label] += 1
    for label in range(len(scores)):
        scores[label] = log(totals[label] / n_bits[label])


@implements(pull_back, Average)
def _average_back(decoder: Decoder, work: Vectors, slopes: Vectors, logits: Vectors) -> None:
    for label in range(len(slopes)):
        slopes[label] /= work[2 * len(logits) + label]
    for machine in range(len(logits)):
        steepness = work[2 * machine] * work[2 * machine + 1]
        work[2 * machine], work[2 * machine + 1] = steepness, 0 - steepness
    _sum_by_machine(decoder.code, work, slopes, logits)


@implements(decode, Product)
@helper
def _product(decoder: Decoder, logits: Vectors, work: Vectors, scores: Vectors) -> None:
    for machine in range(len(logits)):
        work[2 * machine] = 0 - log(1 + exp(0 - logits[machine]))
        work[2 * machine + 1] = work[2 * machine] - logits[machine]
    _sum_by_class(decoder.code, work, scores)


@implements(pull_back, Product)
@helper
def _product_back(decoder: Decoder, work: Vectors, slopes: Vectors, logits: Vectors) -> None:
    for machine in range(len(logits)):
        positive, negative = sigmoid_pair(logits[machine])
        work[2 * machine], work[2 * machine + 1] = negative, 0 - positive
    _sum_by_machine(decoder.code, work, slopes, logits)


@implements(decode, Passerini)
def _passerini(decoder: Decoder, logits: Vectors, work: Vectors, scores: Vectors) -> None:
    products = work[2 * len(logits) :]
    shares = products[len(scores) :]
    _product(decoder, logits, work, scores)
    rest = simd.splat(1, scores)
    for label in range(len(scores)):
        products[label] = exp(scores[label])
        rest -= products[label]
    for label in range(len(scores)):
        shares[label] = products[label] + simd.maximum(rest, 0) / len(scores)
        scores[label] = log(shares[label])


@implements(pull_back, Passerini)
def _passerini_back(decoder: Decoder, work: Vectors, slopes: Vectors, logits: Vectors) -> None:
    products = work[2 * len(logits) :]
    shares = products[len(slopes) :]
    mean = simd.splat(0, slopes)
    for label in range(len(slopes)):
        slopes[label] /= shares[label]
        mean += slopes[label] / len(slopes)
    for label in range(len(slopes)):
        slopes[label] = (slopes[label] - mean) * products[label]
    _product_back(decoder, work, slopes, logits)


class Hamming(Decoder):
    """Minus the number of wrong bits; for one-vs-one, voting. It only ranks the classes."""


class Loss(Decoder):
    """Minus the summed hinge loss of the margins against a code word. It only ranks, too."""


@implements(decode, Hamming)
def _hamming(decoder: Decoder, margins: Vectors, work: Vectors, scores: Vectors) -> None:
    # A zero in the code word counts as half a wrong bit, so the other bits count from there.
    for machine in range(len(margins)):
        vote = simd.where(margins[machine] > 0, simd.splat(0.5, work), -0.5)
        work[2 * machine], work[2 * machine + 1] = vote, 0 - vote
    _sum_by_class(decoder.code, work, scores)


@implements(decode, Loss)
def _loss(decoder: Decoder, margins: Vectors, work: Vectors, scores: Vectors) -> None:
    # Likewise a zero has the loss of a zero margin, and min(m, 1) is 1 - hinge(m).
    for machine in range(len(margins)):
        work[2 * machine] = simd.minimum(margins[machine], 1)
        work[2 * machine + 1] = simd.minimum(0 - margins[machine], 1)
    _sum_by_class(decoder.code, work, scores)

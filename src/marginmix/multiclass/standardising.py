"""The origin and unit of each machine's margins, in which the joint fit's priors are stated.

A well-fitted SVM has the origin 0 and a unit near 1, and is left nearly alone. With a small C or a
rare class, all margins crowd around the bias, and the signal lies in their small differences.
"""

from typing import NamedTuple

import numpy as np

from marginmix.arrays import Array, Floats, Ints, totals
from marginmix.multiclass.codes import Code
from marginmix.multiclass.folds import rows_by_class
from marginmix.multiclass.likelihood import Sigmoids

_ROWS_A_CLASS = 31
_OWN_UNIT_RATIO = 3


class Standardisation(NamedTuple):
    """A standard margin is ``(margin - origin) / unit``."""

    origins: Floats
    units: Floats

    def sigmoids(self, parameters: Floats) -> Sigmoids:
        """For the raw margins, from slopes and offsets for standard ones."""
        slopes = parameters[0] / self.units
        return Sigmoids(slopes, parameters[1] - slopes * self.origins)

    def gradient(self, raw: Floats) -> Floats:
        return np.array([(raw[0] - self.origins * raw[1]) / self.units, raw[1]])

    def curvature(self, raw: Floats) -> Floats:
        """Sums of 1, margin and its square, in reverse order, as ``Evaluation`` has them."""
        squares, firsts, ones = raw
        centred = firsts - self.origins * ones
        squares = np.maximum(squares - self.origins * (firsts + centred), 0)
        return np.array([squares / self.units**2, centred / self.units, ones])


def standardise(code: Code, margins: Floats, labels: Ints, least_unit: float) -> Standardisation:
    counts, machines, n_machines = np.bincount(labels), code.machines, code.n_machines
    places = (np.cumsum(counts) - counts)[:, None] + np.outer(
        counts, range(_ROWS_A_CLASS)
    ) // _ROWS_A_CLASS
    sample = margins[rows_by_class(labels)[places][code.classes], machines[:, None]]

    def mean_of_medians(values: Floats, entries: Array) -> Floats:
        medians = np.sort(values, axis=1)[:, _ROWS_A_CLASS // 2]
        return totals(machines, entries * medians, n_machines) / totals(
            machines, entries, n_machines
        )

    # The origin stays at 0 if that is in the middle half of the way from one side to the other.
    positive, negative = (
        mean_of_medians(sample, side) for side in (code.signs > 0, code.signs < 0)
    )
    middle, leeway = (positive + negative) / 2, abs(positive - negative) / 4
    origins = np.clip(0, middle - leeway, middle + leeway)
    # Likewise a machine keeps the common unit, unless its own is far from that.
    own = mean_of_medians(abs(sample - origins[machines, None]), abs(code.signs))
    common = np.median(own[own > 0]) if own.any() else 1.0
    units = np.clip(common, own / _OWN_UNIT_RATIO, own * _OWN_UNIT_RATIO)
    return Standardisation(origins, np.maximum(np.where(own > 0, units, common), least_unit))

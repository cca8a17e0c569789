"""Platt's method: each sigmoid is fitted alone, on the rows its machine was trained to separate."""

import numpy as np
from scipy.special import expit

from marginmix.arrays import Bools, Floats, Ints
from marginmix.multiclass.codes import Code
from marginmix.multiclass.likelihood import Sigmoids

_LEAST_SLOPE = 1e-3
_MOST_STEPS = 100


def fit_independently(code: Code, margins: Floats, labels: Ints, weights: Floats) -> Sigmoids:
    fitted = np.empty((2, code.n_machines))
    rows_of = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    for machine in range(code.n_machines):
        entries = slice(*code.starts[machine : machine + 2])
        sides = [rows_of[label] for label in code.classes[entries]]
        rows = np.concatenate(sides)
        is_positive = np.repeat(code.signs[entries] > 0, [len(side) for side in sides])
        fitted[:, machine] = _fit_sigmoid(margins[rows, machine], is_positive, weights[rows])
    return Sigmoids(*fitted)


def _fit_sigmoid(margins: Floats, is_positive: Bools, weights: Floats) -> Floats:
    """Newton's method with backtracking, after Lin, Lin and Weng (2007)."""
    n_positive = np.count_nonzero(is_positive)
    n_negative = len(margins) - n_positive
    targets = np.where(is_positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    scale = float(abs(margins).mean()) or 1.0
    design = np.stack([margins.astype(np.float64) / scale, np.ones(len(margins))])

    def loss(parameters: Floats) -> float:
        logits = parameters @ design
        return weights @ (np.logaddexp(0, logits) - targets * logits)

    base_rate = np.average(targets, weights=weights)
    flat = np.array([_LEAST_SLOPE, np.log(base_rate / (1 - base_rate))])
    parameters, current = flat, loss(flat)
    for _ in range(_MOST_STEPS):
        fitted = expit(parameters @ design)
        gradient = design @ (weights * (fitted - targets))
        hessian = (design * (weights * fitted * (1 - fitted))) @ design.T + 1e-12 * np.eye(2)
        step = -np.linalg.solve(hessian, gradient)
        while (promised := -step @ gradient) > 1e-10:
            if (tried := loss(parameters + step)) < current - 1e-4 * promised:
                break
            step /= 2
        else:
            break
        parameters, current = parameters + step, tried
    # On noise the best slope can be negative, which would reverse the machine.
    return (parameters if parameters[0] > _LEAST_SLOPE else flat) / [scale, 1]

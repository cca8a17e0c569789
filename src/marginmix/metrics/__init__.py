"""Measures of probabilities and of segmentations."""

from marginmix.metrics.probabilities import Scores, calibration_error, scores
from marginmix.metrics.segmentation import EditErrors, boundary_f1, edit_errors

__all__ = ["EditErrors", "Scores", "boundary_f1", "calibration_error", "edit_errors", "scores"]

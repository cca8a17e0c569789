"""Kernels: what makes any kind of data look alike to the solver."""

from marginmix.kernels.base import SampleKernel
from marginmix.kernels.generative import KL, Fisher, Phi

__all__ = ["KL", "Fisher", "Phi", "SampleKernel"]

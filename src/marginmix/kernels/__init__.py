"""Kernels: what makes any kind of data look alike to the solver."""

"""Benchmarks and reproductions. Run each with ``python -m benchmarks.NAME``."""

"""Mixtures of local models: choosing their components and fitting their weights."""

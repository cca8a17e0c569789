"""Families of local models, each of which turns one sample into a small generative model."""

from marginmix.families.base import Bank, Family
from marginmix.families.gaussian import Gaussian

__all__ = ["Bank", "Family", "Gaussian"]

"""Best paths and posteriors in a sparse graph of states, from arrays of log-likelihoods."""

from marginmix.trellis.graph import Graph
from marginmix.trellis.inference import NoPathError, best_path, posteriors

__all__ = ["Graph", "NoPathError", "best_path", "posteriors"]

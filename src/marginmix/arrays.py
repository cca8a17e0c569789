"""Names for the array types that appear in signatures."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

# SciPy and the data frame libraries share no base type with NumPy.
Matrix: TypeAlias = Any
"""A two-dimensional NumPy array or a SciPy CSR matrix."""
ArrayLike: TypeAlias = Any
"""Whatever a user passes: a list, an array, a data frame or a sparse matrix."""

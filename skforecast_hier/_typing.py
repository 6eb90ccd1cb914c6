"""Type aliases shared by every layer."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# These say what an array holds. NumPy's stubs lose track of dtypes too often to enforce them.
Floats: TypeAlias = Array
Ints: TypeAlias = Array
Mask: TypeAlias = Array

#: A pandas or polars DataFrame. Neither library is a dependency, so neither can be named.
Frame: TypeAlias = Any

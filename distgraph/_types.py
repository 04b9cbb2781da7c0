"""Type aliases that every layer uses."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

HostArray: TypeAlias = NDArray[Any]
DeviceArray: TypeAlias = Any
"""A NumPy array on the CPU, a CuPy array on a GPU."""

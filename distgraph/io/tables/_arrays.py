"""One column that a program holds, from any library, as an Arrow array.

No library is imported just to test an object's type. If the object came from that library, the
library is already loaded.
"""

import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from distgraph._errors import InputError
from distgraph.graph._arrow import to_arrow


def is_a(value: Any, module: str, *names: str) -> bool:
    """Return whether ``value`` is an instance of a named class of ``module``, importing nothing."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, name) for name in names))


def is_on_dask(values: Any) -> bool:
    """Return whether ``values`` is a Dask array, series or index."""
    return is_a(values, "dask.array", "Array") or is_a(values, "dask.dataframe", "Series")


def whole_column(values: Any, name: str) -> pa.Array:
    """Return what `as_arrow` does, in one chunk."""
    column = as_arrow(values, name)
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def as_arrow(values: Any, name: str) -> pa.Array | pa.ChunkedArray:
    """Return a sequence, series, array or tensor as an Arrow array on the host.

    Complex numbers become their magnitudes, and masked ones nulls. Error messages call the values
    ``name``.
    """
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if is_a(values, "cudf", "Series", "Index"):
        return values.to_arrow()
    values = on_host(values.compute() if is_on_dask(values) else values)
    if getattr(getattr(values, "dtype", None), "kind", "") == "c":
        values = np.abs(values)
    if type(values) in (np.ndarray, np.memmap) and values.ndim == 1 and values.dtype.kind in "iuf":
        return to_arrow(values.astype(values.dtype.newbyteorder("="), copy=False))
    if isinstance(values, str | bytes):
        raise InputError(f"{name}: expected an array, but found the text {values!r:.40}")
    try:
        if hasattr(values, "__arrow_c_stream__") and not is_a(values, "pandas", "Series"):
            return pa.chunked_array(values)
        try:
            return pa.array(values, from_pandas=True)
        except OverflowError:
            return pa.array(values, pa.uint64(), from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        if isinstance(error, pa.ArrowInvalid) and "UUID" in str(error):  # Before Arrow 24.
            return pa.array(np.asarray(values, str))
        raise InputError(f"{name}: a column must be flat and of one type ({error})") from error


def on_host(values: Any) -> Any:
    """Return a dense tensor of any library as a NumPy array, and anything else as it is."""
    if is_a(values, "cupy", "ndarray"):
        return values.get()
    if isinstance(values, np.ndarray | pa.Array) or not hasattr(values, "__dlpack__"):
        return values
    try:
        if is_a(values, "torch", "Tensor"):
            values = values.detach().cpu().to_dense().resolve_conj()
            values = values.float() if _is_foreign_float(str(values.dtype)) else values
        array = np.asarray(values) if hasattr(values, "__array__") else np.from_dlpack(values)
    except (BufferError, RuntimeError, TypeError) as error:
        raise InputError(f"cannot read the {type(values).__name__} as an array: {error}") from error
    return array.astype(np.float32) if _is_foreign_float(array.dtype.name) else array


def _is_foreign_float(name: str) -> bool:
    """Return whether a type is one of the short floats that NumPy lacks, which fit in 32 bits."""
    return re.search(r"bfloat16|float[468](_|$)", name) is not None


def example_rows(collection: Any) -> Any:
    """Return made-up rows that have the types of a Dask collection, computing nothing."""
    if is_a(collection, "dask.array", "Array"):
        return np.zeros(
            [1] * collection.ndim, str if collection.dtype == object else collection.dtype
        )
    from dask.dataframe.utils import make_meta, meta_nonempty

    return meta_nonempty(make_meta(collection))


def partition_tasks(collections: Sequence[Any], read: Callable[..., list[Any]]) -> list[Any]:
    """Return Dask tasks that call ``read(number, *partitions)``, with one of each collection."""
    import dask

    task = dask.delayed(read, pure=False)
    lists = (one.to_delayed() for one in collections)
    parts = (one.flat if isinstance(one, np.ndarray) else one for one in lists)
    return [task(number, *own) for number, own in enumerate(zip(*parts, strict=True))]

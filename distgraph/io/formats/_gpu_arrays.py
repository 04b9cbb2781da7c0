"""Edges and matrices that are already on a GPU, read without a copy to the host.

Only clean input is read here, and no matrix on another GPU than the current one. For any other the
functions return None, and the host's readers then convert it or say what is wrong with it.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from distgraph._types import DeviceArray
from distgraph.devices import _cupy
from distgraph.devices._floats import widened
from distgraph.devices._segments import pieces_of
from distgraph.io._options import ReadOptions
from distgraph.io._source import Batch, Parts, Source, checked_shape, float_type, narrowed


def on_gpu(values: Any, kinds: str, n_dimensions: int = 1) -> DeviceArray | None:
    """Return a CuPy array, CUDA tensor or cuDF column as an array on the current GPU, or None.

    It must have one of NumPy's ``kinds`` of type, and only finite values.
    """
    # A column of text or with nulls raises, each library in its own way.
    with suppress(AttributeError, NotImplementedError, TypeError, ValueError):
        values = values.detach() if hasattr(values, "detach") else values
        if values.__cuda_array_interface__.get("mask") is None:
            array = _cupy.load().asarray(values)
            if array.dtype.kind in kinds and array.ndim == n_dimensions and _is_finite(array):
                return array
    return None


def plan_gpu_columns(source: Source, columns: Sequence[Any]) -> Source | None:
    """Return the plan for reading two columns of integer ids and perhaps one of weights."""
    arrays = [on_gpu(*pair) for pair in zip(columns, ("iu", "iu", "iuf"), strict=False)]
    found = [array for array in arrays if array is not None]
    if len(found) < len(arrays) or len({*map(len, found)}) > 1:
        return None
    source.id_types = tuple({pa.from_numpy_dtype(ids.dtype)} for ids in found[:2])
    source.weight_types = {float_type(weights.dtype) for weights in found[2:]}
    source.expected_entries, source.parts = len(found[0]), Parts(in_memory=_batches(*found))
    return source


def plan_gpu_matrix(matrix: Any, options: ReadOptions) -> Source | None:
    """Return the plan for reading one of CuPy's sparse matrices, or a dense array."""
    xp, is_sparse = _cupy.load(), hasattr(matrix, "tocoo")
    if is_sparse:
        # CuPy drops the zeros of a matrix of diagonals, and takes subnormal numbers for zeros.
        if matrix.format == "dia" or matrix.data.device != xp.cuda.Device():
            return None
        entries = matrix.tocoo()
        columns = entries.row, entries.col, entries.data
    elif not options.costs and (dense := on_gpu(matrix, "biuf", 2)) is not None:
        # A float is tested by its bits without the sign, since CuPy takes a subnormal one for 0.
        is_float = dense.dtype.kind == "f"
        ends = xp.nonzero(dense.view(f"u{dense.dtype.itemsize}") << 1 if is_float else dense)
        columns = *ends, dense[ends]
    else:
        return None
    name, (n_rows, n_columns) = "the matrix", matrix.shape
    source = Source(name, shape=checked_shape(n_rows, n_columns, 0, name), weighted=True)
    source.may_repeat, source.layout = is_sparse, "sparse" if is_sparse else "dense"
    for ids, count in zip(columns, matrix.shape, strict=False):
        if len(ids) and not 0 <= int(ids.min()) <= int(ids.max()) < count:
            return None
    if not plan_gpu_columns(source, columns[: 2 + options.reads_weights]):
        return None
    none = np.empty(0, np.uint32)
    zeros = Batch(none, none, entries=0 if is_sparse else n_rows * n_columns - len(columns[0]))
    return replace(source, parts=source.parts.joined(Parts(in_memory=[zeros])))


def _is_finite(array: DeviceArray) -> bool:
    return array.dtype.kind != "f" or bool(_cupy.load().isfinite(array).all())


def _batches(sources: DeviceArray, targets: DeviceArray, *weights: DeviceArray) -> Iterator[Batch]:
    for part in pieces_of(len(sources)):
        values = widened(weights[0][part]) if weights else None
        yield Batch(narrowed(sources[part]), narrowed(targets[part]), values)

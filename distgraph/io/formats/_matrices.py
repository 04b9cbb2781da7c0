"""Matrices: SciPy's sparse ones, dense arrays in memory or on Dask, and SciPy's ``.npz`` files."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from distgraph._errors import InputError, option
from distgraph._types import HostArray
from distgraph.devices._threads import Threads
from distgraph.io._files import File
from distgraph.io._options import ReadOptions
from distgraph.io._source import (
    BATCH_ROWS,
    Batch,
    Compressed,
    Parts,
    Piece,
    Shape,
    Source,
    bad_weight,
    checked_shape,
    float_type,
    narrowed,
    weighted_batch,
)
from distgraph.io.tables._arrays import on_host, partition_tasks

_NAME = "the matrix"
_PROBED = 1000


def plan_matrix(matrix: Any, options: ReadOptions) -> Source:
    """Return the plan for reading a SciPy sparse matrix or a NumPy array."""
    source = _empty_plan(matrix)
    if isinstance(matrix, np.ndarray):
        source.layout, source.parts = "dense", Parts(in_memory=_dense_batches(matrix, options))
        source.expected_entries = matrix.size if options.costs else int(np.count_nonzero(matrix))
        return source
    source.parts = Parts(in_memory=_sparse_batches(matrix, _NAME, options))
    source.expected_entries = matrix.nnz
    # SciPy adds booleans by "or", which is what merging by the largest gives.
    source.may_repeat = matrix.format in ("coo", "csr", "csc", "bsr") and matrix.dtype != np.bool_
    if matrix.format in ("csr", "csc") and matrix.dtype.kind != "c":
        values = matrix.data if options.reads_weights else None
        source.compressed = Compressed(matrix.indptr, matrix.indices, values)
    return source


def plan_dask_matrix(matrix: Any, options: ReadOptions) -> Source:
    """Return the plan for reading a dense Dask array, a band of rows in each task."""
    matrix = matrix.compute_chunk_sizes() if np.isnan(matrix.shape).any() else matrix
    source = _empty_plan(matrix)
    bands = matrix.rechunk({0: "auto", 1: -1}) if matrix.numblocks[1] > 1 else matrix
    read = partial(_band_batches, np.cumsum([0, *bands.chunks[0]]), options)
    source.layout, source.parts = "dense", Parts(tasks=partition_tasks([bands], read))
    return source


def refuse_edge_array(array: Any, options: ReadOptions) -> None:
    """Raise if a dense array is as thin as a list of edges, and starts like one."""
    shape = tuple(array.shape)
    if options.bipartite or len(shape) != 2 or not 2 <= min(shape) <= 3 or shape[0] == shape[1]:
        return
    if options.costs and min(shape) == 2:  # A list of edges would have no costs.
        return
    ends = np.asarray(on_host(array[:2, :_PROBED] if shape[0] < shape[1] else array[:_PROBED, :2]))
    if ends.dtype.kind not in "iuf" or ends.max() < 2 or (ends != np.abs(np.rint(ends))).any():
        return
    columns = "tuple(array)" if shape[0] < shape[1] else "tuple(array.T)"
    raise InputError(
        f"the array of shape {shape} could be a matrix or a list of edges. If it lists edges, as "
        f"an edge_index does, pass {columns}; if not, pass {option('bipartite', True)}"
    )


def _empty_plan(matrix: Any) -> Source:
    shape = _shape(matrix.shape, _NAME)
    if matrix.dtype.kind not in "biufc":
        raise InputError(
            f"{_NAME} holds {matrix.dtype}, not numbers; pass edges as a tuple or table"
        )
    source = Source(_NAME, shape=shape, layout="sparse", weighted=True)
    return replace(source, weight_types={float_type(matrix.dtype)})


def _band_batches(firsts: HostArray, options: ReadOptions, number: int, band: Any) -> list[Batch]:
    dense = band.toarray() if hasattr(band, "toarray") else on_host(band)
    return [*_dense_batches(dense, options, int(firsts[number]))]


def plan_npz(file: File, options: ReadOptions) -> Source:
    """Return the plan for reading a file from ``scipy.sparse.save_npz``, on one worker."""
    try:
        with file.open_seekable() as stream, np.load(stream, allow_pickle=False) as arrays:
            shape = _shape(tuple(arrays["shape"].tolist()), file.name)
            with arrays.zip.open("data.npy") as data:
                np.lib.format.read_magic(data)
                lengths, _, dtype = np.lib.format.read_array_header_1_0(data)
            n_bytes = sum(member.file_size for member in arrays.zip.infolist())
    except InputError:
        raise
    except (KeyError, ValueError, TypeError, AttributeError) as error:
        raise _not_npz(file, error) from error
    piece = Piece(partial(_npz_batches, file, options), 1)
    source = Source(file.name, Parts([piece]), shape, "sparse", weighted=True)
    source.may_repeat, source.weight_types = dtype != np.bool_, {float_type(dtype)}
    source.expected_entries, source.whole_bytes = int(np.prod(lengths)), n_bytes
    return source


def _npz_batches(file: File, options: ReadOptions, threads: Threads) -> Iterator[Batch]:
    import scipy.sparse

    with file.open_seekable() as stream:
        try:
            matrix = scipy.sparse.load_npz(stream)
        except (KeyError, ValueError, TypeError, RuntimeError) as error:
            raise _not_npz(file, error) from error
    yield from _sparse_batches(matrix, file.name, options)


def _not_npz(file: File, error: Exception) -> InputError:
    return InputError(f"{file.name} is not a matrix as scipy.sparse.save_npz writes it: {error}")


def _shape(shape: tuple[int, ...], name: str) -> Shape:
    if len(shape) != 2:
        raise InputError(f"{name} must have two dimensions, but its shape is {shape}")
    return checked_shape(int(shape[0]), int(shape[1]), 0, name)


def _sparse_batches(matrix: Any, name: str, options: ReadOptions) -> Iterator[Batch]:
    if matrix.format not in ("csr", "csc"):
        matrix = _entries_of(matrix)
    elif (np.diff(matrix.indptr) < 0).any():
        raise InputError(f"{name} is damaged: its index pointer decreases")
    for start in range(0, matrix.nnz, BATCH_ROWS):
        part = slice(start, min(start + BATCH_ROWS, matrix.nnz))
        if matrix.format == "coo":
            rows, columns = matrix.row[part], matrix.col[part]
        else:
            low, high = np.searchsorted(matrix.indptr, [part.start, part.stop - 1], side="right")
            counts = np.diff(matrix.indptr[low - 1 : high + 1].clip(part.start, part.stop))
            rows, columns = np.repeat(np.arange(low - 1, high), counts), matrix.indices[part]
            if matrix.format == "csc":
                rows, columns = columns, rows
        for indices, count in zip((rows, columns), matrix.shape, strict=True):
            if indices.min() < 0 or indices.max() >= count:
                raise InputError(f"{name} is damaged: an index lies outside its shape")
        yield _batch(rows, columns, matrix.data[part], name, options)


def _entries_of(matrix: Any) -> Any:
    """Return a matrix as COO, with the zeros that its diagonals store but none that pad blocks."""
    if matrix.format == "dia":  # SciPy would drop the zeros, so it is given positions instead.
        numbers = np.arange(1, matrix.data.size + 1).reshape(matrix.data.shape)
        entries = type(matrix)((numbers, matrix.offsets), matrix.shape).tocoo()
        entries.data = matrix.data.ravel()[entries.data - 1]
        return entries
    entries = matrix.tocoo(copy=matrix.format == "bsr")
    if matrix.format == "bsr" and matrix.blocksize != (1, 1):
        entries.eliminate_zeros()
    return entries


def _dense_batches(matrix: HostArray, options: ReadOptions, first_row: int = 0) -> Iterator[Batch]:
    step = max(1, BATCH_ROWS // max(1, matrix.shape[1]))
    for start in range(0, len(matrix), step):
        band, row = matrix[start : start + step], first_row + start
        values, is_present = np.asarray(np.ma.getdata(band)), ~np.ma.getmaskarray(band)
        rows, columns = np.nonzero(is_present if options.costs else is_present & (values != 0))
        batch = _batch(rows + row, columns, values[rows, columns], _NAME, options)
        # A masked loop is counted too, since the loops' zeros are taken off later.
        hidden_loops = 0 if options.bipartite else np.count_nonzero(~is_present.diagonal(row))
        batch.entries = int(np.count_nonzero(is_present) + hidden_loops)
        yield batch


def _batch(
    rows: HostArray, columns: HostArray, values: HostArray, name: str, options: ReadOptions
) -> Batch:
    return weighted_batch(
        narrowed(rows),
        narrowed(columns),
        values if options.reads_weights else None,
        lambda at: bad_weight(f"{name}, entry ({rows[at]}, {columns[at]})", values[at].item()),
    )

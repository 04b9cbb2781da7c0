"""Choosing the reader for data that a program already holds."""

from dataclasses import replace
from typing import Any

import numpy as np

from distgraph._errors import InputError, option
from distgraph.io._options import ReadOptions
from distgraph.io._source import Source
from distgraph.io.formats._gpu_arrays import plan_gpu_columns, plan_gpu_matrix
from distgraph.io.formats._matrices import plan_dask_matrix, plan_matrix, refuse_edge_array
from distgraph.io.formats._networkx import plan_graph
from distgraph.io.tables._arrays import is_a, on_host
from distgraph.io.tables._edges import add_edges, edge_columns
from distgraph.io.tables._frames import FrameTable, LooseColumns, frame_of_edges, is_frame


def plan_object(data: Any, options: ReadOptions) -> Source:
    """Return the plan for reading a matrix, arrays, a NetworkX graph, a table or rows."""
    if options.format is not None:
        raise InputError(f"{option('format')} applies only to files")
    if _is_sparse(data) or _is_dense(data):
        options.refuse_columns("a matrix")
        data = data if hasattr(data, "__getitem__") or _is_sparse(data) else on_host(data)
        if not _is_sparse(data):
            refuse_edge_array(data, options)
        return _plan_matrix(data, options)
    if isinstance(data, tuple):
        return _plan_arrays(data, options)
    if is_a(data, "networkx", "Graph"):
        return plan_graph(data, options)
    if (frame := data if is_frame(data) else frame_of_edges(data, options)) is not None:
        return _plan_frame(frame, options)
    raise InputError(
        f"cannot load a graph from an object of type {type(data).__name__}; pass a path, a matrix, "
        "a table, a NetworkX graph, a list of pairs, or a tuple (sources, targets[, weights])"
    )


def plan_own_rows(data: Any, options: ReadOptions) -> Source:
    """Return the plan for reading the rows that one rank of an MPI program holds, if any."""
    if data is None:
        return Source("the matrix")
    if not _is_sparse(data):
        raise InputError(
            "with comm, pass this rank's rows as a sparse matrix, or the same path on all ranks, "
            f"not an object of type {type(data).__name__}"
        )
    source = plan_object(data, options)
    return replace(source, compressed=None) if getattr(data, "format", "") == "csc" else source


def _is_sparse(data: Any) -> bool:
    if is_a(data, "torch", "Tensor"):
        return "sparse" in str(data.layout)
    libraries = ("scipy.sparse", "cupyx.scipy.sparse")
    return any(is_a(data, library, "spmatrix", "sparray") for library in libraries)


def _is_dense(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return not data.dtype.names
    is_tensor = hasattr(data, "__dlpack__") and not hasattr(data, "__arrow_c_array__")
    return is_tensor or is_a(data, "cupy", "ndarray") or is_a(data, "dask.array", "Array")


def _plan_matrix(data: Any, options: ReadOptions) -> Source:
    if is_a(data, "dask.array", "Array"):
        return plan_dask_matrix(data, options)
    if is_a(data, "torch", "Tensor") and _is_sparse(data):
        return plan_matrix(_from_sparse_tensor(data), options)
    is_cupy_matrix = is_a(data, "cupyx.scipy.sparse", "spmatrix", "sparray")
    may_stay = is_cupy_matrix or is_a(data, "cupy", "ndarray") or is_a(data, "torch", "Tensor")
    if options.keeps_gpu_arrays and may_stay and (source := plan_gpu_matrix(data, options)):
        return source
    if is_cupy_matrix:
        with data.data.device:
            data = data.get()
    return plan_matrix(on_host(data), options)


def _from_sparse_tensor(tensor: Any) -> Any:
    """Return a sparse tensor as SciPy's. Repeated entries are summed, as PyTorch means them."""
    import scipy.sparse

    entries = tensor.detach().cpu().to_sparse_coo().coalesce()
    if (entries.sparse_dim(), entries.dense_dim()) != (2, 0):
        raise InputError(f"a sparse tensor must have two dimensions, not {tuple(tensor.shape)}")
    values, indices = on_host(entries.values()), tuple(on_host(entries.indices()))
    return scipy.sparse.coo_array((values, indices), tuple(tensor.shape))


def _plan_frame(frame: Any, options: ReadOptions) -> Source:
    source = Source("the table", medium="memory")
    table = FrameTable(frame, source.name)
    groups = edge_columns(source, table, options)
    positions = [at for group in groups for at in group]
    if (
        options.keeps_gpu_arrays
        and is_a(frame, "cudf", "DataFrame")
        and max(positions) < table.width
        and len(positions) == len(groups)
    ):
        columns = [frame.iloc[:, at] for at in positions]
        if plan_gpu_columns(source, columns):
            return source
    return add_edges(source, table, groups, options)


def _plan_arrays(arrays: tuple[Any, ...], options: ReadOptions) -> Source:
    options.refuse_columns("a tuple of arrays")
    if len(arrays) not in (2, 3):
        raise InputError(
            "a tuple must be (sources, targets) or (sources, targets, weights); pairs go in a list"
        )
    used = arrays if options.reads_weights and arrays[-1] is not None else arrays[:2]
    source = Source("the arrays", weighted=len(used) == 3, medium="memory")
    if options.keeps_gpu_arrays and plan_gpu_columns(source, used):
        return source
    return add_edges(
        source, LooseColumns(used, source.name), [[at] for at in range(len(used))], options
    )

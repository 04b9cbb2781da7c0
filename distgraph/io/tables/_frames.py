"""Tables that a program holds: data frames, Arrow streams, loose columns and lists of rows."""

import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import partial
from operator import length_hint
from typing import Any

import numpy as np
import pyarrow as pa

from distgraph._errors import InputError, option
from distgraph.io._options import ReadOptions
from distgraph.io._source import Parts
from distgraph.io.tables._arrays import (
    as_arrow,
    example_rows,
    is_a,
    is_on_dask,
    partition_tasks,
)
from distgraph.io.tables._columns import names_both_ends
from distgraph.io.tables._table import PANDAS_INDEX, ROW_NUMBERS, Table
from distgraph.io.tables._values import convert_arrays, float_type, id_type, is_number

_USED_UP = (
    "the stream or iterator has no rows, as if it had been read before. Load it once and reuse the "
    "graph, or pass a table or a list"
)


def is_frame(data: Any) -> bool:
    """Return whether ``data`` is a pandas, cuDF or Dask frame, or an Arrow table."""
    libraries = ("pandas", "cudf", "dask.dataframe")
    return isinstance(data, pa.Table) or any(is_a(data, one, "DataFrame") for one in libraries)


def rereadable(data: Any) -> Any:
    """Return a stream, query or iterator as a table or a list, and anything else as it is.

    A load may have to read its input again, which these would not allow or would compute anew.
    """
    if is_frame(data) or is_a(data, "pandas", "Series"):
        return data
    if is_a(data, "networkx.classes.reportviews", "NodeView", "OutEdgeView"):
        return [*data()]  # Unless it is called, a multigraph's view gives keys where weights go.
    try:
        data = data.collect() if is_a(data, "polars", "LazyFrame") else data
        if is_a(data, "pyarrow.dataset", "Dataset", "Scanner"):
            return data.to_table()
        if hasattr(data, "__arrow_c_stream__") or isinstance(data, pa.RecordBatch):
            rows = pa.chunked_array(data)
            if hasattr(data, "read_next_batch") and not len(rows):
                raise InputError(_USED_UP)
            if not pa.types.is_struct(rows.type):
                return rows
            return pa.Table.from_arrays(rows.flatten(), [field.name for field in rows.type])
    except (InputError, MemoryError):
        raise
    except Exception as error:  # A query fails with its own library's error.
        raise InputError(f"cannot read the {type(data).__name__} as a table: {error}") from error
    if hasattr(data, "read"):
        raise InputError("an open file cannot be shared among workers; pass its path")
    if not isinstance(data, Iterator):
        return data
    is_fresh = inspect.isgenerator(data) and inspect.getgeneratorstate(data) == inspect.GEN_CREATED
    if not (rows := [*data]) and not is_fresh:
        raise InputError(_USED_UP)
    return rows


def frame_of_edges(data: Any, options: ReadOptions) -> Any:
    """Return rows, records or named columns as a pandas frame, or None for anything else."""
    if is_a(data, "pandas", "Series"):
        name = data.name if data.name in options.columns("weight") else "weight"
        return data.to_frame(name) if data.index.nlevels == 2 else None
    if isinstance(data, Mapping) and not isinstance(data, Set):
        return frame_of_records(dict(data)) if names_both_ends([*map(str, data)], options) else None
    if isinstance(data, np.ndarray):
        return frame_of_records(data) if data.dtype.names else None
    if isinstance(data, bytes | tuple) or not isinstance(data, Iterable):
        return None
    rows = [*data] if not isinstance(data, pa.Array | pa.ChunkedArray) else data.to_pylist()
    if not rows:
        return frame_of_records({0: np.empty(0, np.int64), 1: np.empty(0, np.int64)})
    if any(issubclass(kind, str | bytes | os.PathLike) for kind in set(map(type, rows))):
        raise InputError("pass either a list of paths, or rows that are pairs, triples or dicts")
    if isinstance(rows[0], Sequence | np.ndarray) and not hasattr(rows[0], "_fields"):
        if len({*map(length_hint, rows)}) > 1:
            raise InputError("the rows differ in length; they must all be pairs, triples or dicts")
        if len(rows[0]) > 3 and options.source is None:
            raise InputError(
                "a list's items are read as edges, but these are long; pass a matrix as a NumPy "
                f"array, pass columns as a tuple (sources, targets[, weights]), or name the ends "
                f"with {option('source')} and {option('target')}"
            )
        # Otherwise an integer id beside a float weight would become a float.
        frame = frame_of_records(rows, dtype=object)
        if frame.shape[1] == 3 and isinstance(rows[0][-1], Mapping):
            return _with_attributes(frame, options)
        return frame
    return frame_of_records(rows)


class FrameTable(Table):
    """The columns of a pandas, cuDF, Arrow or Dask table, and the levels of its index."""

    def __init__(self, data: Any, name: str) -> None:
        self.data, self.is_on_dask = data, is_a(data, "dask.dataframe", "DataFrame")
        self._example = frame = example_rows(data) if self.is_on_dask else data
        if isinstance(frame, pa.Table):
            labels = [label for label in frame.column_names if not label.startswith(PANDAS_INDEX)]
            numbers, keys = [*map(is_number, frame.schema.types[: len(labels)])], []
        else:
            labels, keys = [*frame.columns], _index_names(frame.index)
            numbers = [_holds_numbers(frame, at, kind) for at, kind in enumerate(frame.dtypes)]
        # pandas numbers the columns of a table that had no header.
        names = None if labels == list(range(len(labels))) else [*map(str, labels)]
        numeric = np.flatnonzero(numbers).tolist()
        keys = [] if {*keys} & {*(names or ())} else keys
        super().__init__(name, names, len(labels), numeric, bool(len(frame)), keys=keys)
        self._converted: dict[int, Any] = {}

    def parts(self, positions: Sequence[int], convert: Callable[..., Any], n: int) -> Parts:
        if not self.is_on_dask:
            return Parts(in_memory=convert_arrays(convert, self.name, self._columns(positions)))
        own = sorted({at for at in positions if at < self.width})
        kept = [own.index(at) if at in own else at - self.width + len(own) for at in positions]
        read = partial(_read_partition, convert, kept)
        return Parts(tasks=partition_tasks([self.data.iloc[:, own]], read))

    def id_type(self, position: int) -> pa.DataType:
        return id_type(self._columns([position])[0].type, self.name)

    def float_type(self, position: int) -> Any:
        return float_type(self._columns([position])[0].type)

    def estimate_rows(self) -> tuple[int, float]:
        return 0 if self.is_on_dask else len(self.data), 1

    def _columns(self, positions: Sequence[int]) -> list[Any]:
        for at in {*positions} - self._converted.keys():
            self._converted[at] = _column(self._example, at, self.name)
        return [self._converted[at] for at in positions]


class LooseColumns(Table):
    """Arrays of equal length, as the columns of a table. Those on Dask stay there."""

    def __init__(self, arrays: Sequence[Any], name: str) -> None:
        self._on_dask = _partitioned_alike(arrays)
        arrays = [*map(example_rows, arrays)] if self._on_dask else arrays
        self._arrays = _equally_long(arrays, name, checks=not self._on_dask)
        super().__init__(name, None, len(arrays), [], bool(len(self._arrays[0])))

    def parts(self, positions: Sequence[int], convert: Callable[..., Any], n: int) -> Parts:
        if self._on_dask:
            read = partial(_read_chunks, convert, self.name)
            return Parts(tasks=partition_tasks([self._on_dask[at] for at in positions], read))
        arrays = [self._arrays[at] for at in positions]
        return Parts(in_memory=convert_arrays(convert, self.name, arrays))

    def id_type(self, position: int) -> pa.DataType:
        return id_type(self._arrays[position].type, self.name)

    def float_type(self, position: int) -> Any:
        return float_type(self._arrays[position].type)

    def estimate_rows(self) -> tuple[int, float]:
        return 0 if self._on_dask else len(self._arrays[0]), 1


def frame_of_records(data: Any, dtype: Any = None) -> Any:
    """Return rows or columns in any form that pandas takes as a frame."""
    import pandas as pd

    try:
        return pd.DataFrame(data, dtype=dtype)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"the rows must all be pairs, triples or dicts ({error})") from error


def _with_attributes(frame: Any, options: ReadOptions) -> Any:
    """Return rows of two ends and a dict with a column for each attribute, as NetworkX means it."""
    attributes = frame_of_records(frame[2].tolist()).drop(
        columns=["source", "target"], errors="ignore"
    )
    weight = options.weight if isinstance(options.weight, str) else "weight"
    ends = frame[[0, 1]].set_axis(["source", "target"], axis=1)
    return ends.join(attributes.fillna({weight: 1} if weight in attributes else {}))


def _holds_numbers(frame: Any, position: int, kind: Any) -> bool:
    if str(kind) == "object" and is_a(frame, "pandas", "DataFrame"):
        kind = frame.iloc[:1, position].infer_objects().dtype
    return kind.kind in "iuf"


def _index_names(index: Any) -> list[str]:
    if index.nlevels == 1 and index.name is None and index.dtype.kind in "iu":
        return [ROW_NUMBERS]
    return [f"level_{at}" if name is None else str(name) for at, name in enumerate(index.names)]


def _column(frame: Any, position: int, name: str) -> pa.Array | pa.ChunkedArray:
    if isinstance(frame, pa.Table):
        return frame.column(position)
    if (level := position - frame.shape[1]) >= 0:
        return as_arrow(frame.index.get_level_values(level), name)
    return as_arrow(frame.iloc[:, position], name)


def _partitioned_alike(arrays: Sequence[Any]) -> list[Any]:
    """Return Dask arrays or series that are cut alike, or nothing if they must be gathered."""
    if not all(is_on_dask(one) and one.ndim == 1 for one in arrays):
        return []
    first, are_arrays = arrays[0], all(hasattr(one, "chunks") for one in arrays)
    if are_arrays and all(one.shape[0] == first.shape[0] for one in arrays):
        return [one.rechunk(first.chunks) for one in arrays]
    has_lengths = any(isinstance(one.shape[0], int) for one in arrays)
    is_alike = all(one.npartitions == first.npartitions for one in arrays)
    return [*arrays] if is_alike and not has_lengths else []


def _equally_long(arrays: Sequence[Any], name: str, checks: bool = True) -> list[Any]:
    columns = [as_arrow(values, name) for values in arrays]
    if checks and len({*map(len, columns)}) > 1:
        raise InputError(f"{name} differ in length: {[*map(len, columns)]}")
    return columns


def _read_partition(
    convert: Callable[..., Any], positions: list[int], number: int, frame: Any
) -> list[Any]:
    name = f"partition {number}"
    return [*convert_arrays(convert, name, [_column(frame, at, name) for at in positions])]


def _read_chunks(convert: Callable[..., Any], name: str, number: int, *arrays: Any) -> list[Any]:
    name = f"{name} in partition {number}"
    return [*convert_arrays(convert, name, _equally_long(arrays, name))]

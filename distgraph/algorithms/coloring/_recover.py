"""Reading a sparse matrix back from its product with the colours' columns of ones."""

from typing import Any

import numpy as np

from distgraph._errors import InputError
from distgraph._types import HostArray


def recover(colors: HostArray, side: str | None, star: bool, compressed: Any, pattern: Any) -> Any:
    """Return a CSR array of the matrix's entries, each read from the compressed matrix."""
    import scipy.sparse

    try:
        entries = scipy.sparse.csr_array(pattern, copy=True)
        table = np.asarray(
            compressed.toarray() if scipy.sparse.issparse(compressed) else compressed
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"pattern and compressed must be matrices: {error}") from error
    entries.sum_duplicates()
    axis, n_colors = side != "rows", int(colors.max(initial=-1)) + 1
    if entries.ndim != 2 or (star and entries.shape[0] != entries.shape[1]):
        kind = "square matrix" if star else "matrix"
        raise InputError(f"pattern must be a {kind}, not of shape {entries.shape}")
    if entries.shape[axis] != len(colors):
        found = f"{entries.shape[axis]:,} {'columns' if axis else 'rows'}"
        raise InputError(f"pattern has {found}, but {len(colors):,} were coloured")
    expected = (entries.shape[0], n_colors) if axis else (n_colors, entries.shape[1])
    if table.shape != expected or table.dtype.kind not in "biufc":
        product = "A @ S" if axis else "S.T @ A"
        raise InputError(
            f"compressed must be the numbers {product}, of shape {expected}, not {table.shape}"
        )
    entries.data = np.ones(entries.nnz)
    if side is None and entries.shape[0] == entries.shape[1]:
        # No neighbour has a vertex's colour, so the diagonal can be read without being listed.
        own = np.flatnonzero(table[np.arange(len(colors)), colors])
        entries += scipy.sparse.csr_array((np.ones(len(own)), (own, own)), entries.shape)
    rows = np.repeat(np.arange(entries.shape[0]), np.diff(entries.indptr))
    lines, coloured = (rows, entries.indices) if axis else (entries.indices, rows)
    is_direct = np.full(len(rows), True)
    if star:
        _require_symmetric(entries)
        # Around a vertex, only the colours up to its own are sure to be there once.
        is_direct = colors[coloured] <= colors[lines]
        lines, coloured = np.where(is_direct, [lines, coloured], [coloured, lines])
    cells = np.sort(lines[is_direct] * np.int64(n_colors) + colors[coloured[is_direct]])
    if len(repeated := cells[1:][cells[1:] == cells[:-1]]):
        raise InputError(
            f"pattern is not the one that was coloured: {'row' if axis else 'column'} "
            f"{repeated[0] // n_colors} has two entries of colour {repeated[0] % n_colors}"
        )
    values = (table if axis else table.T)[lines, colors[coloured]]
    return scipy.sparse.csr_array((values, entries.indices, entries.indptr), entries.shape)


def _require_symmetric(entries: Any) -> None:
    rows, columns = (entries > entries.T).nonzero()
    if len(rows):
        raise InputError(
            f"pattern must be symmetric, but it has the entry ({rows[0]}, {columns[0]}) and not "
            "its mirror; pass both triangles"
        )

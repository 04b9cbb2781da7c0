"""Opening a store. Each worker maps or reads its own range, or leaves its arcs on the disk."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from distgraph._errors import InputError
from distgraph._types import HostArray
from distgraph.devices._files import ArrayFile, FileArray, read
from distgraph.devices._threads import Threads
from distgraph.engine._memory import Footprint
from distgraph.graph._arrow import text_array, to_arrow
from distgraph.graph._doubts import TWO_TABLES
from distgraph.graph._ids import Ids
from distgraph.graph._partition import Rows, blocks_per_worker, work_bounds
from distgraph.graph._summary import Notes
from distgraph.ingest._build import Loaded, Loading
from distgraph.ingest._fitting import BESIDE_ARCS
from distgraph.ingest._memory import GraphSize, in_blocks
from distgraph.io._options import ReadOptions
from distgraph.io.places._place import FOLDER, Place
from distgraph.io.store import _manifest
from distgraph.io.store._manifest import Manifest, damaged

_CONVERT_AGAIN = ". A store keeps its reading, so convert the input again with that"
_PER_VERTEX = Footprint(vertex=48, text=1)


def stored_size(manifest: Manifest, weighted: bool) -> GraphSize:
    """Return a store's size, as far as its manifest tells it."""
    id_bytes = manifest.id_text_bytes / max(manifest.n_vertices, 1)
    is_listed = manifest.base is None
    return GraphSize(manifest.n_vertices, manifest.n_arcs // 2, weighted, id_bytes, is_listed)


def open_store(loading: Loading, folder: Place, manifest: Manifest, options: ReadOptions) -> Loaded:
    """Return this worker's part of a store, which the workers check together."""
    if folder.size() != FOLDER:
        raise InputError(f"{folder}: no such folder. On a cluster, every worker must see it")
    exchange, threads, placement = loading.exchange, loading.threads, loading.placement
    weighted, budget = manifest.weighted and options.reads_weights, loading.budget
    size, n_blocks = stored_size(manifest, weighted), placement.n_blocks or exchange.n_workers
    share = size.share(exchange.n_workers, n_blocks)
    budget.require(_PER_VERTEX.bytes_for(share))
    room = budget.check(needed := in_blocks(size, n_blocks).bytes_for(share), releases=False).size
    if folder.path:
        segments = [one for one in manifest.segments if weighted or one[0] != "weights"]
        own = segments[exchange.worker :: exchange.n_workers]
        threads.map(lambda segment: len(_checked(folder, manifest, segment)), own)
        exchange.barrier()
        fetch: Callable[..., Any] = partial(manifest.on_disk, folder)
    else:
        stays_on_disk = needed + BESIDE_ARCS.bytes_for(share) > room
        budget.require_disk(share.n_arcs * (4 + 8 * weighted) * stays_on_disk)
        fetch = partial(
            _copied, folder, manifest, threads, budget.scratch if stays_on_disk else None
        )
    # Mapped pages count against Dask's limit, but only once they are touched: after the checks.
    is_mapped = folder.path and 4 * needed <= room and not exchange.memory_limit

    def held(name: str, low: int, high: int) -> HostArray:
        return fetch(name, low, high).mapped() if is_mapped else read(fetch(name, low, high))

    offsets = fetch("indptr", 0, manifest.n_vertices + 1)
    bounds = work_bounds(offsets, blocks_per_worker(placement.n_blocks, exchange.n_workers))
    start, stop = bounds[exchange.worker : exchange.worker + 2].tolist()
    indptr = (
        held("indptr", start, stop + 1) if folder.path else read(offsets[start : stop + 1]).copy()
    )
    del offsets
    low, high = indptr[[0, -1]].tolist()
    if (np.diff(indptr) < 0).any() or not 0 <= low <= high <= manifest.n_arcs:
        raise damaged(folder, "its offsets are out of order")
    arcs: Callable[[str], Any] = partial(held if is_mapped else fetch, low=low, high=high)
    weights = arcs("weights") if weighted else np.empty(0)
    rows, listed = Rows(start, indptr - low if low else indptr, arcs("neighbors"), weights), None
    if manifest.scheme.is_text:
        ends = held("id_offsets", start, stop + 1)
        listed = text_array(ends - ends[0], held("id_text", int(ends[0]), int(ends[-1])))
    elif manifest.base is None:
        listed = to_arrow(held("ids", start, stop))
    columns = {name: held(name, start, stop) for name in manifest.vertex_arrays}
    masses, ids = columns.pop("masses", None), Ids(manifest.scheme, start, stop, listed, columns)
    return Loaded(rows, bounds, ids, _notes_for(manifest, options), masses)


def _notes_for(manifest: Manifest, options: ReadOptions) -> Notes:
    """Return a store's notes, without the doubts that the options for opening it settle."""
    notes, doubts = manifest.notes, []
    for doubt in notes.doubts:
        if doubt.code == TWO_TABLES and options.bipartite is False:
            continue
        if options.reads_weights or doubt.concerns == "match":
            advice = "" if doubt.concerns == "maximize" else _CONVERT_AGAIN
            doubts.append(doubt._replace(message=str(doubt.message).removesuffix(advice) + advice))
    return replace(notes, doubts=doubts)


def _copied(
    folder: Place,
    manifest: Manifest,
    threads: Threads,
    scratch: str | None,
    name: str,
    low: int,
    high: int,
) -> HostArray | FileArray:
    """Return ``low:high`` of an array from behind a URL, in memory or in the folder ``scratch``."""
    dtype = manifest.arrays[name][0]
    copy: Any = (
        ArrayFile.in_scratch(scratch).allocate(high - low, dtype)
        if scratch
        else np.empty(high - low, dtype)
    )
    step = _manifest.CHECKED_BYTES // dtype.itemsize
    numbers = range(low // step, -(-high // step) if low < high else 0)
    segments = threads.stream(lambda at: _checked(folder, manifest, (name, at)), numbers)
    for start, content in zip((number * step for number in numbers), segments, strict=True):
        values = np.frombuffer(content, dtype)[max(low - start, 0) : high - start]
        copy[max(start - low, 0) : max(start - low, 0) + len(values)] = values
    return copy


def _checked(folder: Place, manifest: Manifest, segment: tuple[str, int]) -> bytes:
    """Return a segment. Raise if it fails its checksum, or names a neighbour that is no vertex."""
    name, number = segment
    content = manifest.read_segment(folder, name, number)
    if zlib.crc32(content) != manifest.checksums[name][number]:
        raise damaged(folder, f"{manifest.file_of(name)} fails its checksum")
    if name == "neighbors":
        # Kernels do not check their indices.
        unsigned = f"<u{manifest.arrays[name][0].itemsize}"
        if np.frombuffer(content, unsigned).max() >= manifest.n_vertices:
            raise damaged(folder, "a neighbour is no vertex")
    return content

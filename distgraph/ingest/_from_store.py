"""Opening a store. Its arcs stay mapped from the disk, so the graph may be larger than memory."""

import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import IO

import numpy as np

from distgraph._errors import DistgraphError, InputError
from distgraph._types import HostArray
from distgraph.devices._threads import Threads
from distgraph.engine._memory import Footprint
from distgraph.graph._arrow import text_array, to_arrow
from distgraph.graph._doubts import TWO_TABLES
from distgraph.graph._ids import Ids
from distgraph.graph._partition import Rows, blocks_per_worker, work_bounds
from distgraph.graph._summary import Notes
from distgraph.ingest._build import Loaded, Loading
from distgraph.ingest._memory import GraphSize
from distgraph.io._options import ReadOptions
from distgraph.io.places._place import FOLDER, Place
from distgraph.io.store import _manifest
from distgraph.io.store._manifest import Manifest, damaged

_CONVERT_AGAIN = ". A store keeps its reading, so convert the input again with that"
_PER_VERTEX = Footprint(vertex=48)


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
    resident = _PER_VERTEX.bytes_for(share)
    budget.require(resident, mapped=share.n_arcs * (4 + 8 * weighted) + share.text_bytes)
    read = partial(_copied, folder, manifest, threads)
    if folder.path:
        segments = [one for one in manifest.segments if weighted or one[0] != "weights"]
        own = segments[exchange.worker :: exchange.n_workers]
        threads.map(lambda segment: len(_checked(folder, manifest, segment)), own)
        exchange.barrier()
        read = partial(_mapped_whole, folder, manifest)

    indptr = read("indptr", 0, manifest.n_vertices + 1)
    bounds = work_bounds(indptr, blocks_per_worker(placement.n_blocks, exchange.n_workers))
    start, stop = bounds[exchange.worker : exchange.worker + 2].tolist()
    arcs = indptr[[start, stop]].tolist()
    weights = read("weights", *arcs) if weighted else np.empty(0)
    rows = Rows(0, indptr, read("neighbors", *arcs), weights).part(start, stop)
    if (np.diff(rows.indptr) < 0).any() or rows.indptr[-1] != len(rows.columns):
        raise damaged(folder, "its offsets are out of order")
    neighbors_fit = 4 * len(rows.columns) + 2 * resident < budget.room / 2
    buffer_for = _buffer_in_memory if neighbors_fit else _buffer_on_disk
    listed = None
    if manifest.scheme.is_text:
        offsets = read("id_offsets", start, stop + 1)[start : stop + 1]
        listed = text_array(offsets, read("id_text", int(offsets[0]), int(offsets[-1])))
    elif manifest.base is None:
        listed = to_arrow(read("ids", start, stop)[start:stop])
    columns = {name: read(name, start, stop)[start:stop] for name in manifest.vertex_arrays}
    masses, ids = columns.pop("masses", None), Ids(manifest.scheme, start, stop, listed, columns)
    return Loaded(rows, bounds, ids, _notes_for(manifest, options), masses, buffer_for)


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


def _mapped_whole(folder: Place, manifest: Manifest, name: str, low: int, high: int) -> HostArray:
    return manifest.mapped(folder, name)


def _copied(
    folder: Place, manifest: Manifest, threads: Threads, name: str, low: int, high: int
) -> HostArray:
    """Return an array from behind a URL, of which a temporary file holds only ``low:high``."""
    (dtype, length), step = manifest.arrays[name], _manifest.CHECKED_BYTES
    if not length:
        return np.empty(0, dtype)
    numbers = range(
        max(low, 0) * dtype.itemsize // step, -(-min(high, length) * dtype.itemsize // step)
    )
    with _temporary_file() as file:
        file.truncate(length * dtype.itemsize)
        file.seek(numbers.start * step)
        file.writelines(threads.stream(lambda at: _checked(folder, manifest, (name, at)), numbers))
        file.flush()
        return np.asarray(np.memmap(file, dtype, "r"))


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


def _buffer_in_memory(columns: HostArray) -> HostArray:
    return np.empty(len(columns), np.uint32)


def _buffer_on_disk(columns: HostArray) -> HostArray:
    """Return a uint32 array as long as ``columns``, mapped from a temporary file."""
    if not len(columns):
        return _buffer_in_memory(columns)
    with _temporary_file() as file:
        # Reserve the space now: a mapped write to a full disk would kill the process.
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, 4 * len(columns))
        return np.asarray(np.memmap(file, np.uint32, "w+", shape=len(columns)))


@contextmanager
def _temporary_file() -> Iterator[IO[bytes]]:
    try:
        with tempfile.TemporaryFile() as file:
            yield file
    except OSError as error:
        raise DistgraphError(
            f"no room for a block in {tempfile.gettempdir()} ({error.strerror}); "
            "set TMPDIR to a larger disk"
        ) from error

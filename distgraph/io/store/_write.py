"""Saving a graph: every worker writes its own range of each of the store's files."""

import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import IO, Any

import numpy as np

from distgraph._types import HostArray
from distgraph.devices._cpu import on_host
from distgraph.devices._files import read
from distgraph.devices._memory import shown_bytes
from distgraph.engine._exchange import Exchange
from distgraph.engine._team import Each, Team, WorkerLocal
from distgraph.graph._arrow import text_buffers, to_numpy
from distgraph.graph._ids import Ids
from distgraph.graph._shard import Shard
from distgraph.graph._summary import Summary
from distgraph.io._destination import checked_destination
from distgraph.io.places._names import NO_OPTIONS, Storage
from distgraph.io.places._place import Draft, Place
from distgraph.io.store import _manifest
from distgraph.io.store._manifest import MANIFEST, STORE_FOLDER, Manifest, stored_doubts

_PIECE = 1 << 20
_PAGE_BYTES = 1 << 20
"""A network file system may write back whole pages, so two workers never write in one at once."""


def store_destination(name: str, storage: Storage = NO_OPTIONS) -> Place:
    """Return the path for a new store, or raise if a store may not be written there."""
    return checked_destination(name, STORE_FOLDER, storage)


def save_store(
    team: Team,
    shard: WorkerLocal[Shard],
    ids: WorkerLocal[Ids],
    summary: Summary,
    name: str,
    storage: Storage,
) -> None:
    """Write the graph as a store, which appears under ``name`` only once it is complete."""
    scheme, notes = summary.scheme, summary.notes
    counts = np.cumsum([(0, 0), *team.call(_count, shard, ids)], axis=0).tolist()
    manifest = Manifest(
        n_vertices=scheme.n_vertices,
        n_arcs=counts[-1][0],
        n_rows=scheme.n_rows,
        base=scheme.base,
        id_types=[str(scheme.type_of(side)) for side in range(1 if scheme.n_rows is None else 2)],
        id_text_bytes=counts[-1][1],
        weighted=summary.weighted,
        loops=notes.loops,
        repeats=notes.repeats,
        filtered=notes.filtered,
        duplicates=notes.duplicates,
        doubts=stored_doubts(notes.doubts),
        vertex_arrays=["masses"] if summary.has_masses else [*summary.columns],
        tag="",
        checksums={},
    )
    with ExitStack() as stack:
        draft = team.on_client(
            lambda: stack.enter_context(store_destination(name, storage).replacing(STORE_FOLDER))
        )
        manifest = replace(manifest, tag=draft.tag)
        held = shard, ids, manifest, Each(counts)
        if draft.folder.path:
            team.on_client(partial(_make_files, draft, manifest))
            sums = team.call(_write, *held, draft)
            checksums: dict[str, list[int]] = {array: [] for array in manifest.arrays}
            for number, (array, _) in enumerate(manifest.segments):
                checksums[array].append(sums[number % team.n_workers][number // team.n_workers])
            team.on_client(partial(_write_manifest, draft, manifest, checksums))
        else:
            ranges = team.keep(_ranges, *held)
            write = partial(_append_pieces, draft, manifest, team.n_workers)
            team.write_from_client(write, _next_piece, shard, ranges)


def _make_files(draft: Draft, manifest: Manifest) -> None:
    for array, size in manifest.file_sizes.items():
        with draft.writing(manifest.file_of(array)) as stream:
            stream.truncate(size)


def _write_manifest(draft: Draft, manifest: Manifest, checksums: dict[str, list[int]]) -> None:
    with draft.writing(MANIFEST) as stream:
        stream.write(replace(manifest, checksums=checksums).encoded())


def _append_pieces(draft: Draft, manifest: Manifest, n_workers: int, fetch: Any) -> None:
    """Write the store from the workers' pieces, since an object cannot be written in ranges."""
    checksums: dict[str, list[int]] = {}
    for array, (dtype, _) in manifest.arrays.items():
        sums = checksums[array] = []
        with draft.writing(manifest.file_of(array)) as stream:
            waiting = bytearray(8 * (array in ("indptr", "id_offsets")))
            for worker in range(n_workers):
                while (piece := fetch(worker, array)) is not None:
                    waiting += np.ascontiguousarray(piece, dtype).view(np.uint8).data
                    while len(waiting) >= _manifest.CHECKED_BYTES:
                        sums.append(_appended(stream, waiting))
            if waiting:
                sums.append(_appended(stream, waiting))
    _write_manifest(draft, manifest, checksums)


def _appended(stream: IO[bytes], waiting: bytearray) -> int:
    """Move one segment from ``waiting`` to the stream, and return its checksum."""
    stream.write(segment := bytes(waiting[: _manifest.CHECKED_BYTES]))
    del waiting[: len(segment)]
    return zlib.crc32(segment)


def _next_piece(shard: WorkerLocal[Shard], held: WorkerLocal[Any], array: str) -> HostArray | None:
    with shard.get().device.active():
        return next(held.get()[array][1], None)


def _count(exchange: Exchange, shard: Shard, ids: Ids) -> tuple[int, int]:
    """Return this worker's number of arcs and its number of bytes of text ids."""
    offsets = text_buffers(ids.listed)[0] if ids.scheme.is_text else [0]
    return sum(len(block.neighbors) for block in shard.blocks), int(offsets[-1] - offsets[0])


def _write(
    exchange: Exchange, shard: Shard, ids: Ids, manifest: Manifest, before: list[int], draft: Draft
) -> list[int]:
    """Write this worker's range of each array, and return the checksums of some segments.

    ``before`` counts the arcs and the bytes of text ids on the earlier workers. Worker ``w``
    checksums every ``n_workers``-th segment, starting with segment ``w``.
    """
    heads, n_written = {}, 0

    def encoded(piece: HostArray, dtype: Any) -> HostArray:
        nonlocal n_written
        n_written += len(content := np.ascontiguousarray(piece, dtype).view(np.uint8))
        total = sum(manifest.file_sizes.values())
        done = min(n_written * exchange.n_workers, total)
        exchange.reporter("writing")(f"{shown_bytes(done)} of {shown_bytes(total)}", done / total)
        return content

    with shard.device.active():
        for name, (position, pieces) in _ranges(exchange, shard, ids, manifest, before).items():
            dtype = manifest.arrays[name][0]
            offset = position * dtype.itemsize
            contents = (encoded(piece, dtype) for piece in pieces)
            heads[name] = (
                offset,
                _write_after_page_edge(draft, manifest.file_of(name), offset, contents),
            )
    for turn in range(exchange.n_workers):
        exchange.barrier()
        for name, (offset, head) in heads.items() if turn == exchange.worker else ():
            with draft.writing(manifest.file_of(name), "r+b") as stream:
                stream.seek(offset)
                stream.write(head)
    exchange.barrier()
    mine = manifest.segments[exchange.worker :: exchange.n_workers]
    return [zlib.crc32(manifest.read_segment(draft.folder, *segment)) for segment in mine]


def _write_after_page_edge(
    draft: Draft, name: str, offset: int, contents: Iterable[HostArray]
) -> bytes:
    """Write the contents that belong at ``offset``, but only from the first page boundary on.

    Return the bytes before that boundary. They share a page with another worker's, so the workers
    write them in turn.
    """
    head, head_bytes = b"", -offset % _PAGE_BYTES
    with draft.writing(name, "r+b") as stream:
        stream.seek(offset + head_bytes, os.SEEK_SET)
        for content in contents:
            missing = head_bytes - len(head)
            head += content[:missing].tobytes()
            stream.write(content[missing:].data)
    return head


def _ranges(
    exchange: Exchange, shard: Shard, ids: Ids, manifest: Manifest, before: list[int]
) -> dict[str, tuple[int, Iterator[HostArray]]]:
    """Return, for each array, where this worker's entries begin and the entries in pieces."""
    get, (arcs_before, text_before) = shard.device.get, before

    def row_ends() -> Iterator[HostArray]:
        before = arcs_before
        for block in shard.blocks:
            yield from (on_host(piece) + before for piece in _pieces(block.indptr[1:]))
            before += len(block.neighbors)

    def neighbors() -> Iterator[HostArray]:
        for block in shard.blocks:
            indices = get(block.indices) if shard.slicing else block.indices
            yield from (on_host(indices[local]) for local in _pieces(block.neighbors))

    ranges: dict[str, tuple[int, Iterable[HostArray]]] = {
        "indptr": (ids.start + 1, row_ends()),
        "neighbors": (arcs_before, neighbors()),
    }
    if manifest.weighted:
        weights = (on_host(piece) for block in shard.blocks for piece in _pieces(block.weights))
        ranges["weights"] = (arcs_before, weights)
    if ids.scheme.is_text:
        offsets, text = text_buffers(ids.listed)
        ranges["id_offsets"] = (ids.start + 1, [offsets[1:] - offsets[0] + text_before])
        ranges["id_text"] = (text_before, [text[offsets[0] : offsets[-1]]])
    elif ids.listed is not None:
        ranges["ids"] = (ids.start, [to_numpy(ids.listed)])
    if shard.masses is not None:
        ranges["masses"] = (ids.start, [get(shard.owned(shard.masses))])
    ranges |= {name: (ids.start, [values]) for name, values in ids.columns.items()}
    return {name: (start, iter(pieces)) for name, (start, pieces) in ranges.items()}


def _pieces(array: Any) -> Iterator[Any]:
    return (read(array[start : start + _PIECE]) for start in range(0, len(array), _PIECE))

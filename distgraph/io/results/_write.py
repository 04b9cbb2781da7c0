"""Writing a table that lies in chunks on the workers: as CSV, TSV, Parquet or a Parquet folder.

The workers write a folder's parts themselves. For a single file they encode the chunks, and the
client appends them one by one, so it needs neither memory nor a disk shared with them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from distgraph._errors import InputError, option, warn
from distgraph._progress import Progress, report
from distgraph._secrets import shown_url
from distgraph.devices._threads import Threads
from distgraph.engine._exchange import Exchange
from distgraph.engine._team import Each, Team, WorkerLocal
from distgraph.graph._arrow import text_buffers, text_scalar, to_numpy
from distgraph.io._destination import checked_destination
from distgraph.io.places._names import NO_OPTIONS, Storage
from distgraph.io.places._part_list import NEEDS_MARKER, PART_LIST, part_list
from distgraph.io.places._place import Draft, Place, tagged, whole_file
from distgraph.io.results._parts import MARK, RESULT_FOLDER, mark_of, part_name

GUARDED = r"'*(?:=|[-+@](?s:.*)[(|!])"
"""The start of text that a spreadsheet would run, and of what such text is written as."""

_ROW_GROUP_ROWS = 1 << 18
_ROW_GROUP_BYTES = 1 << 24
"""A row group also ends once it holds this much text."""
_SEPARATORS = {".csv": ",", ".tsv": "\t"}

ChunkMaker = Callable[[int], pa.Table]


class ChunkedTable(NamedTuple):
    """A table whose chunks the workers make when they are asked for them."""

    team: Team
    makers: WorkerLocal[ChunkMaker]
    chunks: Sequence[tuple[int, int]]
    """Each chunk's worker and the number by which its maker knows it, in the table's order."""
    schema: pa.Schema
    first_rows: Sequence[int] = ()
    """The chunks' first rows and the number of rows, where they are known."""

    def tables(self) -> Iterator[pa.Table]:
        """Yield the chunks in order."""
        return self.stream(lambda worker, at: self.team.ask(worker, _chunk, self.makers, at))

    def stream(self, fetch: Callable[[int, int], Any]) -> Iterator[Any]:
        """Yield ``fetch(worker, number)`` for each chunk in order."""
        n_threads = min(4, sum(self.team.threads)) if self.team.rank is None else 1
        fetched = Threads(n_threads).stream(lambda chunk: fetch(*chunk), self.chunks)
        for done, piece in enumerate(fetched):
            report(Progress("writing", share=done / len(self.chunks)))
            yield piece


def table_destination(name: str, storage: Storage = NO_OPTIONS) -> Place:
    """Return the path for a table, or raise if it cannot be written. Call it before the work."""
    if name.endswith("/"):
        return checked_destination(name, RESULT_FOLDER, storage)
    if Path(name).suffix.lower() not in (*_SEPARATORS, ".parquet"):
        endings = ".csv, .tsv, .parquet, or / for a folder"
        raise InputError(f"{shown_url(name)}: an output must end in {endings}")
    return checked_destination(name, None, storage)


def write_table(
    table: ChunkedTable, name: str, raw_ids: bool = False, storage: Storage = NO_OPTIONS
) -> None:
    """Write a table in the format that its name asks for, whole or not at all."""
    team = table.team
    path = team.on_client(lambda: table_destination(name, storage))
    report(Progress("writing"))
    if name.endswith("/"):
        workers = range(team.n_workers)
        shares = [[number for owner, number in table.chunks if owner == one] for one in workers]
        with ExitStack() as stack:
            draft = team.on_client(lambda: stack.enter_context(path.replacing(RESULT_FOLDER)))
            parts = team.run(_write_part, table.makers, Each(shares), table.schema, draft)
            if draft.tag:
                team.on_client(partial(_write_part_list, draft, parts))
    elif separator := _SEPARATORS.get(Path(name).suffix.lower()):
        write = partial(_write_text, table, path, separator)
        team.write_from_client(write, _encode_chunk, table.makers, separator, raw_ids)
    else:
        team.write_from_client(partial(_write_one_parquet, table, path), _chunk, table.makers)


def _write_part_list(draft: Draft, parts: list[str | None]) -> None:
    with draft.writing(PART_LIST) as stream:
        stream.write(part_list(filter(None, parts)))


def _write_one_parquet(table: ChunkedTable, path: Place, fetch: Callable[..., pa.Table]) -> None:
    with whole_file(path) as stream:
        _write_parquet(stream, table.schema, table.stream(fetch))


def _write_text(table: ChunkedTable, path: Place, separator: str, fetch: Any) -> None:
    n_formulas = 0
    with whole_file(path) as stream:
        stream.write(f"{separator.join(table.schema.names)}\n".encode())
        for lines, count in table.stream(fetch):
            stream.write(lines)
            n_formulas += count
    if n_formulas:
        warn(
            f"{path}: ids that a spreadsheet would run as formulas ({n_formulas:,}) were given a "
            f"leading apostrophe; {option('raw_ids', True)} writes them unchanged",
        )


def _chunk(makers: WorkerLocal[ChunkMaker], number: int) -> pa.Table:
    return makers.get()(number)


def _write_part(
    exchange: Exchange,
    makers: WorkerLocal[ChunkMaker],
    numbers: list[int],
    schema: pa.Schema,
    draft: Draft,
) -> str | None:
    """Write this worker's part, if it has one, and return its name."""
    if not numbers and exchange.worker:
        return None
    with draft.writing(name := tagged(part_name(exchange.worker), draft.tag)) as stream:
        _write_parquet(stream, schema, map(makers.get(), numbers), name, bool(draft.tag))
    return name


def _write_parquet(
    stream: IO[bytes],
    schema: pa.Schema,
    tables: Iterable[pa.Table],
    part: str | None = None,
    needs_marker: bool = False,
) -> None:
    """Write the tables as one file, which is marked as ours if it is a folder's ``part``."""
    import pyarrow.parquet as pq

    with pq.ParquetWriter(stream, schema, use_dictionary=False, write_page_checksum=True) as writer:
        waiting, n_rows = pa.Table.from_batches([], schema), 0
        for table in tables:
            waiting, n_rows = pa.concat_tables([waiting, table]), n_rows + len(table)
            while (length := _row_group_length(waiting)) <= len(waiting):
                writer.write_table(waiting[:length].combine_chunks())
                waiting = waiting[length:]
        if len(waiting):
            writer.write_table(waiting.combine_chunks())
        if part:
            writer.add_key_value_metadata({MARK: mark_of(part, schema.names, n_rows)})
        if needs_marker:
            writer.add_key_value_metadata({NEEDS_MARKER: PART_LIST})


def _row_group_length(rows: pa.Table) -> int:
    """Return how many rows the next group takes, which does not depend on how they were cut."""
    if rows.nbytes < _ROW_GROUP_BYTES:
        return _ROW_GROUP_ROWS
    text = (column for column in rows.columns if column.type == pa.large_string())
    lengths = sum(to_numpy(pc.binary_length(column).combine_chunks()) for column in text)
    ends = np.flatnonzero(np.cumsum(lengths)[:_ROW_GROUP_ROWS] >= _ROW_GROUP_BYTES)
    return int(ends[0]) + 1 if len(ends) else _ROW_GROUP_ROWS


def _encode_chunk(
    makers: WorkerLocal[ChunkMaker], separator: str, raw_ids: bool, number: int
) -> tuple[bytes, int]:
    """Return a chunk's lines, and how many ids were guarded. Arrow would quote every text."""
    table = makers.get()(number)
    if not len(table):
        return b"", 0
    cells, n_formulas = [], 0
    for column in (column.combine_chunks() for column in table.columns):
        if column.type != pa.large_string():
            cells.append(column.cast(pa.large_string()))
            continue
        if not raw_ids and (
            count := (runs := pc.match_substring_regex(column, f"^{GUARDED}")).true_count
        ):
            column, n_formulas = pc.if_else(runs, _joined("'", column), column), n_formulas + count
        # Any separator is quoted, as a spreadsheet may split at it whatever the extension.
        needs_quotes = pc.match_substring_regex(column, r'[",;|\t\r\n]|^[#% ]| $')
        if needs_quotes.true_count:
            in_quotes = _joined('"', pc.replace_substring(column, '"', '""'), '"')
            column = pc.if_else(needs_quotes, in_quotes, column)
        cells.append(column)
    offsets, data = text_buffers(_joined(_joined(*cells, separator=separator), "\n"))
    return np.asarray(data[offsets[0] : offsets[-1]]).tobytes(), n_formulas


def _joined(*parts: pa.Array | str, separator: str = "") -> pa.Array:
    values = [text_scalar(part) if isinstance(part, str) else part for part in (*parts, separator)]
    return pc.binary_join_element_wise(*values)

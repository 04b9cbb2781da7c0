"""Detecting a file's format from its content and name, and planning how to read many files."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice

from distgraph._errors import InputError, option
from distgraph.graph._doubts import Doubt, first_of_each
from distgraph.io._files import File, find_files
from distgraph.io._options import ReadOptions
from distgraph.io._source import Parts, Source
from distgraph.io.formats import _dimacs, _ecl, _matrices, _matrix_market, _metis, _networkx
from distgraph.io.tables._edges import plan_edge_file
from distgraph.io.tables._open import is_parquet
from distgraph.io.text._chunks import HEAD_BYTES, TextFile

FORMATS = ("edgelist", "mtx", "metis", "dimacs", "ecl", "parquet", "npz")
_TEXT_READERS = {"mtx": _matrix_market.plan, "metis": _metis.plan, "dimacs": _dimacs.plan}
_OTHER_NAMES = {
    **dict.fromkeys(("csv", "tsv", "edges", "snap", "konect"), "edgelist"),
    **dict.fromkeys(("matrixmarket", "mm"), "mtx"),
    **dict.fromkeys(("graph", "mgraph"), "metis"),
    **dict.fromkeys(("col", "clq", "gr"), "dimacs"),
    "egr": "ecl",
    "pq": "parquet",
}
_MARKUP = re.compile(
    r'(?i)\s*(<\?xml|<!doctype|<html|<graphml|<gexf|[\[{]\s*([\[{]|"[^"]*"\s*:|$)|(di)?graph\s*\w*\s*[\[{]\s*$|\*vertices\s)'
)
_SNIFFED_LINES = 1000
_KEPT_STARTS = 256
"""So many files' first bytes go to the workers, which then need not fetch them again."""


def plan_files(patterns: Sequence[str], options: ReadOptions) -> Source:
    """Return the plan for reading all the files that the patterns match as one graph.

    Each file is cut into pieces for a share of the workers that is in proportion to its size.
    """
    try:
        codecs.lookup(options.encoding)
        "".encode(options.encoding)
    except LookupError:
        raise InputError(f"{option('encoding', options.encoding)} is not a text encoding") from None
    warnings: list[str] = []
    groups = [find_files(pattern, warnings, options.storage) for pattern in patterns]
    total = max(1, sum(file.size for files in groups for file in files))
    planned: dict[File, Source] = {}
    # A large file shows the header by which a part that holds no more than that is known.
    for file in sorted({*chain(*groups)}, key=lambda file: (-file.size, file.name)):
        file.keep_start(HEAD_BYTES)
        share = max(1, -(-options.n_workers * file.size // total))
        planned[file] = source = _plan_file(file, replace(options, n_workers=share))
        if len(planned) > _KEPT_STARTS:
            file.kept.clear()
        if source.expected_entries and options.sizes_ids:
            options = replace(options, sizes_ids=False)
        if source.names and source.names not in options.known_headers:
            options = replace(options, known_headers=(*options.known_headers, source.names))
    for files in groups:
        _refuse_unlike_tables([planned[file] for file in files])
    sources = [planned[file] for file in chain(*groups)]
    source = sources[0] if len(sources) == 1 else _joined(sources)
    if source.has_text and not (source.expected_entries or source.guessed_ends is not None):
        warnings.append(f"{source.name} has no rows, not even a header")
    return replace(source, warnings=warnings)


def _format_named(name: str) -> str | None:
    """Return the format that a name or a file extension stands for, or None."""
    name = re.sub(r"[-_ .]", "", name.lower())
    return name if name in FORMATS else _OTHER_NAMES.get(name)


def _plan_file(file: File, options: ReadOptions) -> Source:
    text = TextFile(file, options.encoding)
    kind = _detect(text) if options.format is None else _format_named(options.format)
    if kind is None:
        raise InputError(f"{option('format', options.format)} is not one of {', '.join(FORMATS)}")
    if kind == "edgelist" and (source := _networkx.plan_edge_list(text, options)):
        return source
    if kind in ("edgelist", "parquet"):
        return plan_edge_file(file, options, parquet=kind == "parquet")
    options.refuse_columns(file.name)
    if kind == "ecl":
        return _ecl.plan(file, options)
    if kind == "npz":
        return _matrices.plan_npz(file, options)
    return _TEXT_READERS[kind](text, options)


def _detect(text: TextFile) -> str:
    """Return a file's format, judged from its first bytes or lines and from its extension."""
    file = text.file
    head, by_name = file.head(16), _format_named(file.suffix)
    if is_parquet(file):
        return "parquet"
    if head.startswith(b"PK\x03\x04") or by_name == "npz":
        return "npz"
    if by_name == "ecl" or (file.seekable and _ecl.looks_like(head, file.size)):
        return "ecl"
    if (
        file.place.name.lower().endswith((".gz", ".bz2", ".xz", ".zst", ".zip"))
        and len(head) < 10
        and file.seekable
    ):
        raise InputError(f"{file.name} is cut short")
    long_lines = replace(text, max_line_bytes=_metis.MAX_LINE_BYTES) if by_name == "metis" else text
    lines = (line for line, _ in long_lines.head_lines() if line.strip())
    first = next(lines, "")
    if _matrix_market.BANNER.match(first):
        return "mtx"
    if _MARKUP.match(first):
        raise InputError(
            f"{file.name} is not in a format that distgraph reads: {', '.join(FORMATS)}"
        )
    if by_name == "metis":
        return "metis"
    top = [first, *islice(lines, _SNIFFED_LINES)]
    if _dimacs.looks_like(top):
        return "dimacs"
    if by_name is None and _metis.looks_like(top, whole_file=len(top) <= _SNIFFED_LINES):
        return "metis"
    return by_name or "edgelist"


def _refuse_unlike_tables(sources: list[Source]) -> None:
    """Raise if the headers in a folder or glob do not agree on an edge's ends."""
    names = {one.guessed_ends: one.name for one in sources[::-1] if one.guessed_ends is not None}
    if len(names) > 1:
        one, other, *_ = sorted(names.values())
        raise InputError(
            f"{one} and {other} have different columns; name the files of edges as inputs, and "
            f"pass a table of vertices as {option('vertices')}"
        )


def _joined(sources: list[Source]) -> Source:
    """Return one plan for several edge tables. Raise if any source numbers its own vertices."""
    for source in sources:
        if source.shape is not None:
            raise InputError(
                f"{source.name} is a whole graph, so it cannot be one of several inputs; "
                "only edge lists and Parquet files can"
            )
    filled = [source for source in sources if source.expected_entries] or sources
    for source in filled:
        if source.weighted != filled[0].weighted:
            with_weights, without = (source, filled[0]) if source.weighted else (filled[0], source)
            message = f"{with_weights.name} has weights, but the edges of {without.name} have none"
            message += f"; give them some, or pass {option('weight', False)} to read none"
            filled[0].doubts.append(Doubt("some weights", "scores", message))
            break
    return Source(
        f"{sources[0].name} and {len(sources) - 1} more",
        Parts([piece for source in sources for piece in source.parts.pieces]),
        id_types=tuple(set().union(*(one.id_types[side] for one in sources)) for side in (0, 1)),
        weight_types=set().union(*(source.weight_types for source in sources)),
        expected_entries=sum(source.expected_entries for source in sources),
        entries_margin=max(source.entries_margin for source in sources),
        id_bytes=max(source.id_bytes for source in sources),
        weighted=any(source.weighted for source in sources),
        has_joined_ids=filled[0].has_joined_ids,
        has_text=any(source.has_text for source in sources),
        guessed_ends=filled[0].guessed_ends,
        doubts=first_of_each(one for source in sources for one in source.doubts),
        suspicions=first_of_each(one for source in sources for one in source.suspicions),
        bipartite=any(source.bipartite for source in sources),
        medium="text" if any(source.medium == "text" for source in sources) else "binary",
    )

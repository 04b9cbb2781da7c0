"""The marker of a folder of results behind a URL: the list of the parts that make it up."""

import json
import re
from collections.abc import Iterable

from distgraph.io.places._place import Place

PART_LIST = "_distgraph.json"
SUCCESS = "_SUCCESS"
"""This empty file tells other programs that the folder holds one whole result, and no more."""
PART_NAME = re.compile(r"part-\d{5}(\.\d+-[0-9a-f]{8})?\.parquet")
NEEDS_MARKER = b"distgraph.marker"
"""This key in a part's metadata says that its folder behind a URL is whole only with a marker."""


def part_list(names: Iterable[str]) -> bytes:
    """Return the content of the marker for these parts."""
    return json.dumps({"distgraph parts": sorted(names)}, indent=1).encode()


def listed_parts(folder: Place) -> list[str] | None:
    """Return the parts that a folder's marker names, or None if it has no marker of ours."""
    if (folder / PART_LIST).size() is None:
        return None
    content = (folder / PART_LIST).read()
    try:
        return [*json.loads(content)["distgraph parts"]]
    except (ValueError, KeyError, TypeError):
        return None

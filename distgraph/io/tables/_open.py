"""Opening a file of rows and columns, whether it is delimited text or Parquet."""

from distgraph.io._files import File
from distgraph.io._options import ReadOptions
from distgraph.io.tables._table import Table
from distgraph.io.tables._text import TextTable
from distgraph.io.text._sniff import RowTest


def open_table(
    file: File, is_header: RowTest, options: ReadOptions, n_ids: int, parquet: bool | None = None
) -> Table:
    """Return the table in a file, having read only its first rows or its metadata.

    In a text file, ``is_header`` recognises the header by its names, ``options`` may give the
    dialect, and a row of data has ``n_ids`` ids or more. ``parquet`` overrules what the file's
    content and name say of its format.
    """
    if is_parquet(file) if parquet is None else parquet:
        # Importing Arrow's Parquet module would take a good part of a small job's time.
        from distgraph.io.tables._parquet import ParquetTable

        return ParquetTable(file)
    return TextTable(file, is_header, options, n_ids)


def is_parquet(file: File) -> bool:
    """Return whether a file's first bytes or its extension are those of Parquet."""
    return file.head(5) == b"PAR1\x15" or file.suffix in (".parquet", ".pq")

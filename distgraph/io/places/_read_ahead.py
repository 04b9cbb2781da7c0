"""Reading from an object store in few requests, without fetching much that is not read."""

from typing import Any

from fsspec.caching import BaseCache, register_cache

_LEAST_FETCH, _MOST_AHEAD = 1 << 14, 1 << 24


class ReadAhead(BaseCache):
    """A buffer that fetches at most an eighth more than has been read in a row.

    s3fs's own fetches 50 MiB at each jump, and none at all would cost gzip a request for 8 KiB.
    """

    name = "distgraph"

    def __init__(self, blocksize: int, fetcher: Any, size: int, head: bytes) -> None:
        super().__init__(blocksize, fetcher, size)
        self._run_start, self._start, self._data = 0, 0, head

    def _fetch(self, start: int, stop: int) -> bytes:
        stop, end = min(stop, self.size), self._start + len(self._data)
        if not self._start <= start <= end:
            self._run_start, self._start, end, self._data = start, start, start, b""
        if stop > end:
            ahead = min(max((end - self._run_start) // 8, _LEAST_FETCH), _MOST_AHEAD)
            # A reader that asks for much at a time needs no help.
            last = stop if stop - start >= 1 << 20 else min(max(stop, end + ahead), self.size)
            self._data = self._data[start - self._start :] + self.fetcher(end, last)
            self._start = start
        return self._data[start - self._start : stop - self._start]


register_cache(ReadAhead, clobber=True)

"""Linux's control groups, through which containers and batch systems limit memory and CPU time."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_ROOT = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
_NO_LIMIT = 2**62


def free_memory() -> Iterator[tuple[Path, int]]:
    """Yield the folder and the free bytes of each group that limits this process's memory."""
    for folder, is_v2 in _groups("memory"):
        limit_file, key = (
            ("memory.max", "anon") if is_v2 else ("memory.limit_in_bytes", "total_rss")
        )
        try:
            if (limit := int((folder / limit_file).read_text())) > _NO_LIMIT:
                continue
            usage = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
        except (OSError, ValueError):  # The group is not visible here, or its limit is "max".
            continue
        # Cached files are left out, since Linux reclaims them.
        yield folder, limit - int(usage.get(key, 0))


@cache
def cpu_quotas() -> list[int]:
    """Return the quota of each group that limits this process's CPU time, in cores, rounded up."""
    quotas = []
    for folder, is_v2 in _groups("cpu"):
        names = ["cpu.max"] if is_v2 else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((folder / one).read_text() for one in names).split())
            if quota > 0:
                quotas.append(-(-quota // period))
    return quotas


def _groups(controller: str) -> Iterator[tuple[Path, bool]]:
    """Yield the folders of this process's group and its parents, each with whether it is of v2."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            for group in (Path(path), *Path(path).parents):
                yield _ROOT / controllers / group.relative_to("/"), not controllers

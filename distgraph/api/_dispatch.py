"""Running a job on the workers that hold a graph."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from distgraph._progress import Progress, report
from distgraph._types import DeviceArray, HostArray
from distgraph.api._graph import Graph
from distgraph.api._job_memory import PLACING_PRIORITIES, admit, footprint_of
from distgraph.api._vertex_values import Placer
from distgraph.devices._device import Device
from distgraph.engine._exchange import Exchange
from distgraph.engine._job import Job
from distgraph.engine._memory import Share, require_memory
from distgraph.engine._run import Run
from distgraph.engine._team import WorkerLocal
from distgraph.engine._window import WindowSizes, default_window
from distgraph.graph._ids import Ids
from distgraph.graph._shard import Shard

UNCHECKED_VERTICES = 1 << 17


@dataclass
class WorkerResult:
    """A result's arrays for one worker's vertices. They stay on the device until they are read."""

    device: Device
    on_device: list[DeviceArray]

    @cached_property
    def arrays(self) -> list[HostArray]:
        with self.device.active():
            arrays = [self.device.get(array) for array in self.on_device]
        self.on_device = []
        return arrays


def run_job(
    graph: Graph,
    job: Job,
    place_priorities: Placer | None = None,
    place_values: Sequence[Placer] = (),
) -> tuple[WorkerLocal[WorkerResult], dict[str, Any]]:
    """Return a handle to the job's result, which stays on the workers, and the run's stats.

    The job's values are the sum of those that ``place_values`` give, each for a side.
    """
    report(Progress("solving"))
    started = time.perf_counter()
    team, result = graph._team, graph._team.hold()
    team.require_same("options", (job, place_priorities is None, len(place_values)))
    window = default_window(graph.n_edges, team.n_workers)
    if place_priorities or place_values:
        team.run(_require_room_for_priorities, graph._shard, graph._held_ids)
    priorities = place_priorities() if place_priorities else None
    values = [place() for place in place_values]
    sizes = graph.n_blocks, window, _is_small(graph)
    reports = team.run(_run, graph._shard, job, priorities, *sizes, result, *values)
    return result, {
        **reports[0],
        "window_edges": sum(own["window_edges"] for own in reports),
        "blocks": graph.n_blocks,
        "workers": team.n_workers,
        "device": graph._summary.device,
        "seconds": time.perf_counter() - started,
    }


def summed(values: Sequence[WorkerLocal[HostArray]]) -> HostArray | None:
    """Return the sum of this worker's arrays, or None if there are none."""
    return np.sum([one.get() for one in values], axis=0) if values else None


def _is_small(graph: Graph) -> bool:
    """Return whether any job on a graph takes so little that the check would only delay it."""
    n_local = graph.n_vertices + graph._summary.n_ghosts
    work = (n_local + graph.n_edges // 8) / min(graph._team.n_workers, graph.n_blocks)
    return work + graph._summary.max_degree < UNCHECKED_VERTICES


def _require_room_for_priorities(
    exchange: Exchange, shard: WorkerLocal[Shard], ids: WorkerLocal[Ids]
) -> None:
    with shard.get().device.active():
        share = Share.of(shard.get(), ids.get().text_bytes)
    require_memory(exchange, PLACING_PRIORITIES.bytes_for(share), "reading the vertices' values")


def _run(
    exchange: Exchange,
    held: WorkerLocal[Shard],
    job: Job,
    priorities: WorkerLocal[HostArray] | None,
    n_blocks: int,
    window: WindowSizes,
    is_small: bool,
    result: WorkerLocal[WorkerResult],
    *values: WorkerLocal[HostArray],
) -> dict[str, Any]:
    shard = held.get()
    footprint = footprint_of(job, shard.device.name == "gpu", bool(priorities or values), n_blocks)
    with shard.device.active():
        if not is_small:
            window = admit(exchange, shard, footprint, window, n_blocks)
        run = Run(exchange, shard, n_blocks, window, footprint, summed(values))
        output = job.solve(run, priorities.get() if priorities else None)
    result.set(WorkerResult(run.shard.device, output.arrays))
    counts = {name: getattr(run, name) for name in ("rounds", "window_edges", "open_counts")}
    return {**counts, **output.stats}

"""Starting a Dask cluster on this machine, or connecting to one that runs."""

import copy
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from distgraph._arguments import one_of, whole_number
from distgraph._errors import DistgraphError, InputError
from distgraph.devices._select import DEVICES, count_gpus, wants_gpu
from distgraph.devices._threads import available_cores

PROTOCOLS = ("tls", "tcp")
MAX_LOCAL_WORKERS = 256
START_SECONDS = 120
CONNECT_SECONDS = 10

_LOOPBACK = "127.0.0.1"


@contextmanager
def start_cluster(
    workers: int | None = None, device: str = "auto", protocol: str = "tls"
) -> Iterator[Any]:
    """Start a Dask cluster on this machine for the length of a ``with`` block, and give its client.

    Graphs that are loaded inside the block live on its workers. The workers are new processes, so
    a script must guard its body with ``if __name__ == "__main__"``.

    Parameters
    ----------
    workers
        By default one for each GPU, or without GPUs one for every four cores. More workers than
        GPUs share them in turn.
    device
        ``auto`` starts dask-cuda's workers if there is a GPU; or ``cpu`` or ``gpu``.
    protocol
        ``tls``, with a key made for this cluster; or ``tcp``, which lets any user of this machine
        run code as you.
    """
    if workers is not None:
        workers = whole_number("workers", workers, 1, MAX_LOCAL_WORKERS)
    one_of("protocol", protocol, PROTOCOLS)
    on_gpus = wants_gpu(one_of("device", device, DEVICES))
    workers = workers or (count_gpus() if on_gpus else -(-available_cores() // 4))
    import dask
    import distributed

    options = {
        "threads_per_worker": max(1, available_cores() // workers),
        "protocol": protocol,
        "security": distributed.Security.temporary() if protocol == "tls" else None,
        "host": _LOOPBACK,
        # Dask serves HTTP without credentials even with no dashboard.
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
        "worker_dashboard_address": f"{_LOOPBACK}:0",
        # Dask cannot spill blocks, so its limit would only pause or kill a worker that still fits.
        "memory_limit": 0,
        "silence_logs": logging.CRITICAL,
        "death_timeout": START_SECONDS,
    }
    settings = {"distributed.worker.profile.enabled": False}
    with dask.config.set(settings):
        try:
            if on_gpus:
                cluster = _gpu_cluster(workers, options)
            else:
                hidden = {"CUDA_VISIBLE_DEVICES": ""}
                cluster = distributed.LocalCluster(
                    n_workers=workers, processes=True, env=hidden, **options
                )
        except (RuntimeError, OSError) as error:
            raise DistgraphError(f"the cluster did not start: {error}") from error
        with cluster, distributed.Client(cluster) as client:
            try:
                client.wait_for_workers(workers, timeout=START_SECONDS)
            except TimeoutError as error:
                raise DistgraphError(f"the cluster did not start: {error}") from error
            yield client


@contextmanager
def connect(address: str | None, scheduler_file: str | None) -> Iterator[Any]:
    """A client of a running scheduler, with the user's own Dask security settings."""
    import distributed

    origin = ""
    if scheduler_file is not None:
        # Dask would wait for this file without a deadline.
        try:
            address = json.loads(Path(scheduler_file).read_bytes())["address"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{scheduler_file} is not a scheduler's file: {error}") from error
        origin = f", which {scheduler_file} names; the file may be left from an earlier cluster"
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS)
    except OSError as error:
        raise DistgraphError(f"no scheduler accepts a connection at {address}{origin}") from error
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"cannot connect to {address}: {error}") from error
    with client:
        yield client


def _gpu_cluster(workers: int, options: dict[str, Any]) -> Any:
    try:
        from dask_cuda import LocalCUDACluster
    except ImportError as error:
        raise InputError(
            f"workers on GPUs need dask-cuda ({error}); install distgraph with the extra cuda12 "
            "or cuda13, or pass --device cpu"
        ) from error
    cluster = LocalCUDACluster(n_workers=min(workers, count_gpus()), **options)
    # dask-cuda names a worker after its GPU, so it starts no second one there by itself.
    specs = list(cluster.worker_spec.values())
    for number, spec in enumerate(islice(cycle(specs), workers - len(specs))):
        cluster.worker_spec[f"sharing-{number}"] = copy.deepcopy(spec)
    cluster.scale(workers)
    return cluster

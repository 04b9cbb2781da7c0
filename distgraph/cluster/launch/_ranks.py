"""Telling from the environment whether this process is one of the tasks of srun or mpiexec."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from distgraph._errors import option, spelt, warn
from distgraph.devices._threads import available_cores, default_threads, pinned_cores

COUNT_VARIABLE = "DISTGRAPH_TASKS"
"""The variable that holds the number of tasks, where the launcher does not say it."""
_BATCH_VARIABLES = (
    "SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_RESTART_COUNT", "PBS_JOBID", "LSB_JOBID", "JOB_ID",
    "SGE_TASK_ID",
)  # fmt: skip
_SIGNS = (
    "PALS_RANKID", "PMIX_RANK", "PMI_RANK", "PMI_ID", "ALPS_APP_PE", "FLUX_TASK_RANK",
    "JSM_NAMESPACE_RANK", "MV2_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK",
)  # fmt: skip


class _Launcher(NamedTuple):
    """The variables that a launcher sets."""

    numbers: Sequence[str]
    """The variables that hold the first four fields of `Task`."""
    names: Sequence[str]
    """The variables that tell launches apart. Unlike the batch system's, they reach every node."""


# They are tried before Slurm's, which MPI ranks inherit from the step that started MPI's daemons.
_LAUNCHERS = (
    _Launcher(
        [f"OMPI_COMM_WORLD_{name}" for name in ("RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE")],
        ["PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_precondition_transports"],
    ),
    # Hydra is the launcher of MPICH and of Intel MPI.
    _Launcher(["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"], ["I_MPI_HYDRA_UUID"]),
    _Launcher(["PMI_RANK", "PMI_SIZE", "PMI_LOCAL_RANK", "PMI_LOCAL_SIZE"], ["PALS_APID"]),
    _Launcher(
        ["PALS_RANKID", COUNT_VARIABLE, "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"], ["PALS_APID"]
    ),
)


class Task(NamedTuple):
    """One process of a launch. The local rank and count are those on its own node."""

    rank: int
    n_tasks: int
    local_rank: int
    n_local_tasks: int
    launch: str
    """A name that all tasks of this launch share, and that no other launch has."""


def this_task() -> Task | None:
    """Return this process's task, or None unless a launcher started it as one of several.

    A process that a batch script runs directly is no task, however many the script asked for.
    """
    task = _read_task()
    return task if task and task.n_tasks > 1 else None


def is_under_pals() -> bool:
    """Return whether the launcher is HPE's PALS, whose number of tasks may be a guess."""
    return "PALS_RANKID" in os.environ


def warn_of_unread_launcher() -> None:
    """Warn if a launcher seems to have started this process, but its task cannot be read."""
    signs, env = [name for name in _SIGNS if name in os.environ], os.environ
    if signs and not _read_task() and "SLURM_PTY_PORT" not in env and env.get("PMI_SIZE") != "1":
        count = f" or set {COUNT_VARIABLE} to the number of tasks," if is_under_pals() else ""
        warn(
            f"{signs[0]} is set, but this launcher's other variables cannot be read, so every task "
            f"runs the whole job alone; {spelt('pass comm= to load', 'pass --protocol mpi')},"
            f"{count} or pass {option('standalone', True)} if that is meant"
        )


def threads_for(n_local_tasks: int) -> int:
    """Return how many threads a task may use, beside the others on its node."""
    cores = available_cores()
    if pinned_cores() == os.cpu_count():  # The task is not pinned, so it shares the cores.
        cores = int(os.environ.get("SLURM_CPUS_PER_TASK", 0)) or cores // n_local_tasks
    return default_threads(cores)


def _read_task() -> Task | None:
    env = dict(os.environ)
    if "PALS_LOCAL_SIZE" in env and COUNT_VARIABLE not in env:
        env[COUNT_VARIABLE] = _pals_count(env)
    batch = " ".join(env.get(name, "") for name in _BATCH_VARIABLES)
    for numbers, names in _LAUNCHERS:
        if all(env.get(name, "").isdecimal() for name in numbers):
            rank, count, local_rank, local_count = (int(env[name]) for name in numbers)
            launch = " ".join(filter(None, map(env.get, names)))
            launch = launch or f"{batch} {env.get('SLURM_STEP_ID')} {_hydra_control_port()}"
            return Task(rank, count, local_rank, local_count, launch) if rank < count else None
    # `srun --pty` gives only its first task a terminal, so what is typed there runs alone.
    if "SLURM_STEP_NUM_TASKS" in env and "SLURM_PTY_PORT" not in env:
        return Task(
            int(env["SLURM_PROCID"]),
            int(env["SLURM_STEP_NUM_TASKS"]),
            int(env["SLURM_LOCALID"]),
            _slurm_tasks_on_node(env["SLURM_STEP_TASKS_PER_NODE"], int(env["SLURM_NODEID"])),
            f"{batch} {env['SLURM_STEP_ID']}",
        )
    return None


def _pals_count(env: dict[str, str]) -> str:
    """Return the number of tasks under PALS, which with PMIx does not say it.

    Each of the job's nodes is then taken to have as many as this one.
    """
    if count := env.get("PMI_SIZE") or env.get("SLURM_STEP_NUM_TASKS"):
        return count
    hosts: set[str] = set()
    with suppress(OSError):
        hosts = {*Path(env.get("PBS_NODEFILE", os.devnull)).read_text().split()}
    own = env["PALS_LOCAL_SIZE"]
    return str(int(own) * max(len(hosts), 1)) if own.isdecimal() else ""


def _slurm_tasks_on_node(counts: str, node: int) -> int:
    """Return a node's number of tasks, from Slurm's list: ``4(x2),3`` means 4, 4 and 3."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", counts)
    return [int(count) for count, nodes in runs for _ in range(int(nodes or 1))][node]


def _hydra_control_port() -> str:
    """Return the address of MPICH's mpiexec, from a parent's command line, or an empty string.

    It tells launches apart, since MPICH puts no name for one in the environment.
    """
    for parent in psutil.Process().parents():
        try:
            words = parent.cmdline()
        except psutil.Error:
            break
        if "--control-port" in words[:-1]:
            return words[words.index("--control-port") + 1]
    return ""

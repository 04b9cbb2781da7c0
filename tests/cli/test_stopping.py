"""A command that is told to stop, or loses its scheduler, ends promptly and leaves no draft."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pytest

import distgraph as dg
from distgraph.primitives.distance2 import _cpu
from tests.contents import written
from tests.rigging import heed_signals, settings_of

STALLED_WRITE = """
import sys, time, numba
from distgraph.cli._main import main
from distgraph.io.results import _write

@numba.njit(nogil=True)
def spin(state):
    while state:
        state = (state * 5) % 7
    return state

def stall(table, *args):
    in_kernel = IN_KERNEL and not spin(0)
    print("writing", flush=True)
    spin(1) if in_kernel else table.team.ask(0, time.sleep, 600)
    yield

_write.ChunkedTable.stream = stall
sys.exit(main())
"""


@contextmanager
def started(folder, program, *flags, prepare=heed_signals):
    """Yield a running `mis` command in a session of its own, and end that session afterwards."""
    written(folder, "1,2\n")
    command = [sys.executable, *program, "mis", "edges.csv", "-o", "out.csv", "--device", "cpu"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(
        [*command, "-q", *flags], cwd=folder, start_new_session=True, preexec_fn=prepare, **pipes
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def writing_command(folder, *flags, in_kernel=False, **keywords):
    program = "-c", STALLED_WRITE.replace("IN_KERNEL", str(in_kernel))
    with started(folder, program, *flags, **keywords) as process:
        assert process.stdout.readline() == "writing\n"
        assert len(os.listdir(folder)) == 2, "there is a draft"
        yield process


def assert_stops(process, folder, how, message):
    family = process.children(recursive=True)
    os.killpg(process.pid, how)
    error = process.communicate(timeout=60)[1]
    assert (error.startswith(f"distgraph: {message}"), error.count("\n")) == (True, 1), error
    assert (process.returncode, os.listdir(folder)) == (128 + how, ["edges.csv"])
    left = psutil.wait_procs(family, timeout=10)[1]
    assert [one for one in left if one.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.parametrize(
    ("how", "message"), [(signal.SIGINT, "interrupted"), (signal.SIGTERM, "terminated")]
)
@pytest.mark.slow
def test_a_signal_to_the_whole_job_leaves_nothing(tmp_path, how, message):
    with writing_command(tmp_path, "--workers", "2") as process:
        assert_stops(process, tmp_path, how, message)


@pytest.mark.parametrize(
    ("how", "in_kernel"), [(signal.SIGHUP, False), (signal.SIGUSR2, False), (signal.SIGXCPU, True)]
)
def test_any_signal_stops_a_command_even_inside_a_kernel(tmp_path, how, in_kernel):
    with writing_command(tmp_path, in_kernel=in_kernel) as process:
        time.sleep(0.2)
        assert_stops(process, tmp_path, how, f"stopped by signal {how:d}")


def test_a_signal_that_nohup_ignores_stays_ignored(tmp_path):
    def nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    with writing_command(tmp_path, prepare=nohup) as process:
        process.send_signal(signal.SIGHUP)
        assert_stops(process, tmp_path, signal.SIGTERM, "terminated")


@pytest.mark.slow
def test_ctrl_c_while_the_workers_start_prints_one_line(tmp_path):
    with started(tmp_path, ["-m", "distgraph"], "--workers", "2") as process:
        deadline = time.monotonic() + 60
        while len(process.children()) < 3 and time.monotonic() < deadline:
            time.sleep(0.02)
        time.sleep(0.2)
        assert_stops(process, tmp_path, signal.SIGINT, "interrupted")


def test_a_library_call_installs_no_handler(tmp_path):
    program = (
        "import signal\n"
        "state = lambda: [*map(signal.getsignal, signal.valid_signals()),"
        " signal.set_wakeup_fd(-1)]\n"
        "before = state()\n"
        "import distgraph as dg\n"
        "dg.mis(([1], [2])).write('out.csv')\n"
        "assert state() == before"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, timeout=120, check=True)


def test_quadratic_kernels_return_to_python_often():
    edges, calls = tuple(np.random.default_rng(0).integers(300, size=(2, 4000))), []
    expected = dg.color(edges, distance=2).colors
    settle = _cpu._settle

    def counted(*args):
        calls.append(settle(*args))
        return calls[-1]

    limits = {"STEPS_PER_CALL": 1000, "_settle": counted}
    with settings_of({f"primitives.distance2._cpu.{name}": one for name, one in limits.items()}):
        assert np.array_equal(dg.color(dg.load(edges, device="cpu"), distance=2).colors, expected)
    assert len(calls) > 20


@pytest.mark.slow
def test_a_dead_scheduler(tmp_path):
    hosting = (
        "import distributed, time;"
        "cluster = distributed.LocalCluster(n_workers=1, host='127.0.0.1', protocol='tcp',"
        "dashboard_address='127.0.0.1:0', worker_dashboard_address='127.0.0.1:0');"
        "print(cluster.scheduler_address, flush=True); time.sleep(300)"
    )
    command = [sys.executable, "-c", hosting]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as host:
        try:
            with writing_command(tmp_path, "--scheduler", host.stdout.readline().strip()) as job:
                host.kill()
                error = job.communicate(timeout=90)[1]
        finally:
            host.kill()
    assert (job.returncode, "scheduler" in error, "Traceback" in error) == (1, True, False), error
    assert os.listdir(tmp_path) == ["edges.csv"]

"""No process makes a context on a GPU that is not its own, which exclusive mode would refuse."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import MagicMock, patch

import pytest

from distgraph.cluster.launch._network import Network
from distgraph.cluster.launch._ranks import Task
from distgraph.cluster.mpi._team import MpiTeam
from distgraph.devices._cuda import CudaDevice
from tests.rigging import emulated_gpu, settings_of

SECOND_TASK = Task(1, 2, 1, 2, "")


@pytest.fixture
def cupy():
    with emulated_gpu() as cupy:
        cupy.cuda.runtime.getDeviceCount = lambda: 2
        yield cupy


def test_an_mpi_rank_keeps_to_its_gpu(cupy):
    channel = SimpleNamespace(rank=0, size=1, is_cuda_aware=False, swap=list)
    found = {"channel_of": lambda comm: channel, "this_task": lambda: SECOND_TASK}
    with settings_of({f"cluster.mpi._team.{name}": value for name, value in found.items()}):
        team = MpiTeam(None, may_use_gpu=True)
    assert team.run(lambda exchange: cupy.cuda.Device().id) == [1]
    assert cupy.contexts == {1}


def test_only_a_thread_that_had_a_gpu_goes_back_to_it(cupy):
    def current_during_and_after():
        with device.active():
            during = cupy.cuda.Device().id
        return during, cupy.cuda.Device().id

    cupy.cuda.Device(1).use()
    device = CudaDevice()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(current_during_and_after).result() == (1, 1)
    assert cupy.contexts == {1}
    cupy.cuda.Device(0).use()
    assert current_during_and_after() == (1, 0)


@pytest.mark.parametrize(("visible", "own"), [({}, "1"), ({"CUDA_VISIBLE_DEVICES": "4,6"}, "6")])
def test_a_task_hides_the_other_gpus_before_cuda_starts(cupy, visible, own):
    allocation = pytest.importorskip("distgraph.cluster.launch._allocation")
    seen = []
    cupy.cuda.runtime.getDeviceCount = lambda: seen.append(os.getenv("CUDA_VISIBLE_DEVICES")) or 2
    modules = {"pynvml": MagicMock(nvmlDeviceGetCount=lambda: 2), "dask_cuda": MagicMock()}
    with patch.dict(sys.modules, modules), patch.dict(os.environ, visible, clear=True):
        allocation._worker_maker(SECOND_TASK, "gpu", Network("tcp", None))
    assert set(seen) == {own}

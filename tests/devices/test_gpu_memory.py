"""The check of a GPU's memory admits only what fits, whichever allocator CuPy has."""

import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest

import distgraph as dg
from distgraph.devices._cuda import CudaDevice
from distgraph.io.formats._generators import Uniform
from tests.contents import written
from tests.rigging import emulated_gpu, memory_of, settings_of, window_of

pytestmark = pytest.mark.emulated
COUNT = 6000


@pytest.fixture
def cupy():
    short_pieces = settings_of({"devices._segments.SHORTEST_PIECE": 64})
    with emulated_gpu() as cupy, memory_of(2**40), window_of(0), short_pieces:
        yield cupy


def leave_free(cupy, count):
    cupy.cuda.runtime.memGetInfo = lambda: (count, 2**34)


def peak_of(call):
    """Return the most bytes that a call holds at once, the stand-in's arrays included."""
    call()  # The first call compiles.
    peaks = []
    for _ in range(5):  # Other threads, as of a cluster's client, can only add to a peak.
        tracemalloc.start()
        try:
            call()
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    return min(peaks)


@pytest.mark.parametrize(
    ("solve", "options"),
    [
        (dg.color, {}),
        (dg.mis, {"priority": np.arange(COUNT) % 7}),
        (dg.match, {"variant": "sorted"}),
    ],
)
def test_a_job_leaves_its_edges_to_the_host_without_room_for_its_sorts(cupy, solve, options):
    random = np.random.default_rng(0)
    ends = np.arange(3 * COUNT) % COUNT, random.integers(0, COUNT, 3 * COUNT)
    graph = dg.load((*ends, random.random(3 * COUNT)))
    on_gpu = {name: cupy.asarray(one) for name, one in options.items() if name == "priority"}
    # Priorities are on the GPU before the check.
    leave_free(cupy, peak_of(lambda: solve(graph, **options | on_gpu)) - 16 * COUNT * len(on_gpu))
    solve(graph, **options)
    assert graph._held.shard.get().slicing


def test_a_gpu_with_little_over_twice_the_blocks_leaves_the_sorting_to_the_host(cupy):
    ends = np.triu_indices(200, 1)
    leave_free(cupy, int(2.4 * dg.load(ends)._held.summary.n_bytes))
    with patch.object(cupy, "argsort", side_effect=MemoryError):
        assert dg.load(ends).n_edges == len(ends[0])


def test_a_row_too_long_to_sort_is_refused(cupy):
    ends = np.zeros(COUNT, int), np.ones(COUNT, int), np.ones(COUNT)
    leave_free(cupy, 100 * COUNT)
    with pytest.raises(dg.InputError, match=r"loading .* of GPU memory"):
        dg.load(ends)


def test_a_contraction_is_held_to_the_memory_of_its_gpu(cupy):
    matching = dg.match(graph := dg.load(Uniform(500, degree=4)))
    leave_free(cupy, 10_000)
    with pytest.raises(dg.InputError, match=r"the coarse graph needs about .* of GPU memory"):
        graph.contract(matching)


def test_only_what_the_pool_gives_back_is_free(cupy):
    leave_free(cupy, 100)
    cupy.pool.free_bytes = lambda: 900
    cupy.pool.free_all_blocks = lambda: leave_free(cupy, 300)
    assert CudaDevice().free_bytes(50, 1) == 100
    assert CudaDevice().free_bytes(500, 1) == 300
    cupy.pool.get_limit, cupy.pool.total_bytes = lambda: 1000, lambda: 800
    assert CudaDevice().free_bytes(500, 1) == 200


@pytest.mark.parametrize(("in_driver", "in_pool"), [(0, 1000), (2**30, 1000)])
def test_another_allocator_is_asked_for_the_bytes(cupy, in_driver, in_pool):
    def fits(needed):
        def empty(size, dtype):
            taken.append(size)
            if sum(taken) > in_pool:
                raise MemoryError

        taken = []
        with patch.object(cupy, "empty", empty):
            return CudaDevice().free_bytes(needed, 1) >= needed

    leave_free(cupy, in_driver)
    cupy.cuda.get_allocator = object
    assert (fits(900), fits(1100)) == (True, False)


def test_convert_needs_no_room_on_the_gpu(cupy, cli):
    leave_free(cupy, 0)
    outcome = cli("convert", written(".", "1,2\n"), "graph.dg")
    assert outcome.status == 0, outcome.err
    assert dg.load("graph.dg", device="cpu").n_edges == 1

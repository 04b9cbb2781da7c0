"""The CUDA programs compile, and the emulator is strict enough to stand in for a GPU."""

import re
from itertools import cycle
from unittest.mock import patch

import numpy as np
import pytest

import distgraph as dg
from distgraph.cli._solve import ALGORITHMS
from distgraph.devices._cpu import CpuDevice
from distgraph.devices._cuda import (
    COMPILE_OPTIONS,
    COUNT_PROGRAM,
    SUM_PROGRAM,
    CudaDevice,
    program_source,
)
from distgraph.engine import _outbox_cuda
from distgraph.graph import _bitset
from distgraph.io.formats._generators import Uniform
from distgraph.primitives.distance2 import _cuda as nets_cuda
from distgraph.primitives.order import _order
from tests import oracles
from tests.cases import alone, assert_greedy, make_case
from tests.contents import edges_of
from tests.emulator.host_build import KernelFailure, kernel_names
from tests.rigging import WINDOWS, emulated_gpu, settings_of, small_limits, window_of, workers_of

PROGRAMS = {
    "order": _order._PROGRAM,
    "count": COUNT_PROGRAM,
    "bit set": _bitset.PROGRAM,
    "sums": SUM_PROGRAM,
    "outbox": _outbox_cuda.PROGRAM,
    "nets' rounds": nets_cuda.CudaNetBlock.program,
    **{
        f"{algorithm.name} {number}": program
        for algorithm in ALGORITHMS
        for number, program in enumerate(algorithm.programs)
    },
    "nets": nets_cuda.PROGRAM,
}


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_nvrtc_compiles_without_warnings_or_spills(name, architecture):
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    source = program_source(PROGRAMS[name])
    added_by_cupy = ("-ftz=true", f"-arch={architecture}")
    options = [
        option.encode() for option in (*COMPILE_OPTIONS, *added_by_cupy, "--ptxas-options=-v")
    ]
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"program.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    buffer = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, buffer)
    log = buffer.decode()
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log
    assert "warning" not in log
    assert re.findall(r"(\d+) bytes spill stores", log) == ["0"] * len(kernel_names(source))


RACES = {
    "queue length": ("atomicAdd(length, uint32(__popc(votes)))", "racy_add(length, __popc(votes))"),
    "outbox": ("claim_position(lengths + next, goes)", "(goes ? racy_add(lengths + next, 1) : 0)"),
    "palette": (
        "atomicOr(palette + bit / 32, 1u << bit % 32)",
        "racy_or(palette + bit / 32, 1u << bit % 32)",
    ),
    "hub barrier": ("__syncthreads();\n        if (threadIdx.x == 0)", "if (threadIdx.x == 0)"),
    "bid without swap": (
        "atomicCAS(bid, expected, uint64(best.arc) << 32 | v)",
        "(poke(bid, uint64(best.arc) << 32 | v), expected)",
    ),
    "set before looking": (
        "State verdict = INSIDE;",
        "State verdict = INSIDE;"
        "if (LANES == 1) { poke(states + v, State(INSIDE));"
        "poke(states + v, State(OPEN)); }",
    ),
}
RACY_HELPERS = """
template <typename T> T racy_add(T* at, int n) { T old = peek(at); poke(at, old + n); return old; }
template <typename T> void racy_or(T* at, T bits) { poke(at, peek(at) | bits); }
"""


def run_cases(schedule, edit, blocks):
    with emulated_gpu(schedule, edit), window_of(0), small_limits():
        for shape in ("hubs", "dense", "random"):
            matrix, _, plain = make_case(shape, "distinct", 100, seed=schedule)
            graph = dg.load(matrix, device="gpu", blocks=blocks)
            assert_greedy(graph, plain, ["degree"])
            assert dg.match(graph, variant="thread").mate.tolist() == oracles.match(plain)


@pytest.mark.emulated
@pytest.mark.parametrize("race", RACES)
@pytest.mark.slow
def test_a_planted_race_is_caught(race):
    correct, racy = RACES[race]
    assert any(correct in program_source(program) for program in PROGRAMS.values())

    def plant(source):
        if correct not in source:
            return source
        marker = "// Give each lane"
        return source.replace(correct, racy).replace(marker, RACY_HELPERS + marker)

    with emulated_gpu(0, plant) as cupy:  # A build error must not count as catching the race.
        for name in ("order", "outbox", "color 0", "mis 0", "match 0"):
            cupy.RawModule(code=program_source(PROGRAMS[name]), options=COMPILE_OPTIONS)
    with pytest.raises((AssertionError, dg.DistgraphError, KernelFailure)):
        for schedule in range(5):
            run_cases(schedule, plant, blocks=2 if race == "outbox" else 1)


@pytest.mark.emulated
def test_the_same_cases_pass_with_no_race():
    for schedule in range(5):
        run_cases(schedule, str, blocks=1)
    run_cases(0, str, blocks=2)


@pytest.mark.emulated
@pytest.mark.slow
def test_doctor_launches_every_kernel(cli):
    with emulated_gpu() as cupy:
        outcome = cli("doctor")
    assert outcome.status == 0, outcome.err
    assert "results equal the CPU's" in outcome.out
    sources = [program_source(program) for program in PROGRAMS.values()]
    assert cupy.launched == {name for source in sources for name in kernel_names(source)}


@pytest.mark.emulated
@pytest.mark.slow
def test_doctor_reports_a_gpu_that_differs(cli):
    only = settings_of(
        {"cli._doctor.ALGORITHMS": [one for one in ALGORITHMS if one.name == "match"]}
    )
    with only, emulated_gpu(edit=lambda source: source.replace("0x85EBCA6Bu", "0x85EBCA6Du")):
        outcome = cli("doctor")
    assert outcome.status == 1
    assert "differs from the CPU in: match" in outcome.err


@pytest.mark.emulated
def test_the_graph_and_the_state_stay_on_the_device():
    """Only counters and a sample of the order are copied, and neither grows with the graph."""
    crossed = []
    for count in (400, 4000):
        sample = settings_of({"primitives.sweep._sort_keys._SAMPLES": 8})
        with emulated_gpu() as cupy, window_of(0), sample:
            graph = dg.load(Uniform(count, degree=4), blocks=3)
            loaded = cupy.uploaded_bytes + cupy.downloaded_bytes
            results = [dg.color(graph), dg.match(graph), dg.mis(graph)]
        assert [result.stats.device for result in results] == ["gpu"] * 3
        assert min(result.stats.rounds for result in results) > 1
        crossed.append(cupy.uploaded_bytes - loaded + cupy.downloaded_bytes)
    assert crossed[1] - crossed[0] < 3600 / 2  # Under half a byte for each further vertex.


@pytest.mark.emulated
def test_the_stand_in_is_as_strict_as_cupy():
    with emulated_gpu():
        device = CudaDevice()
    keys, hashes = device.xp.zeros(4, np.uint64), device.xp.zeros(4, np.uint32)
    count, seed = np.int64(4), np.uint64(0)
    device.launch(PROGRAMS["order"], "hash_vertices", 4, keys, count, seed, hashes)
    assert device.get(hashes).tolist() == [0xA706DD2F] * 4
    for args in (
        (np.zeros(4, np.uint64), count, seed, hashes),
        (keys, 4, seed, hashes),
        (keys, count, seed, keys),
        (keys[::2], count, seed, hashes),
        (keys, count, seed),
    ):
        with pytest.raises(TypeError):
            device.launch(PROGRAMS["order"], "hash_vertices", 4, *args)
    for mixing in (
        lambda: np.asarray(keys),
        lambda: keys + np.zeros(4),
        lambda: np.zeros(4) + keys,
    ):
        with pytest.raises(TypeError):
            mixing()


@pytest.mark.gpu
def test_doctor_on_a_gpu(cli):
    outcome = cli("doctor")
    assert outcome.status == 0, outcome.err
    assert "results equal the CPU's" in outcome.out


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["csr_matrix", "csr_array"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
@pytest.mark.parametrize("last", [False, True], ids=["the first", "the last"])
def test_a_cupy_matrix_on_any_gpu(form, kind, last):
    import cupy
    import cupyx.scipy.sparse

    matrix, _, _ = make_case("random", "distinct", 300, seed=0)
    matrix = matrix.tocsr()
    with cupy.cuda.Device(last * (cupy.cuda.runtime.getDeviceCount() - 1)):
        on_gpu = getattr(cupyx.scipy.sparse, kind)(matrix).asformat(form)
    matching = dg.match(on_gpu)
    assert matching.stats.device == "gpu"
    assert matching.mate.tolist() == dg.match(dg.load(matrix, device="cpu")).mate.tolist()


@pytest.mark.gpu
@pytest.mark.parametrize("kind", [np.float32, np.complex64])
@pytest.mark.parametrize("form", ["dense", "coo", "dia"])
def test_a_cupy_matrix_keeps_subnormal_weights(form, kind):
    import cupy
    from cupyx.scipy import sparse

    values = np.array([[0, 1e-40], [0, 0]], kind)
    data, ends = cupy.asarray(values), cupy.asarray(np.int32([[0], [1]]))
    matrix = {
        "dense": lambda: data,
        "coo": lambda: sparse.coo_matrix((data[0, 1:], (ends[0], ends[1])), shape=(2, 2)),
        "dia": lambda: sparse.dia_matrix((data[:1], ends[1]), shape=(2, 2)),
    }[form]()
    assert dg.match(matrix).weight == float(abs(values[0, 1]))


@pytest.mark.gpu
def test_cupy_arrays_as_edges():
    import cupy

    ends = cupy.array([5, 7]), cupy.array([7, 9]), cupy.array([1.0, 2.0])
    assert dg.match(ends).to_frame().values.tolist() == [[7, 9, 2.0]]
    for ranks in (cupy.array([2**62, 2**62 + 1, 0]), cupy.array([0.5, 1.5, -1], cupy.float32)):
        assert dg.mis(ends, priority=ranks).mask.tolist() == [False, True, False]
    assert dg.match(cupy.array([[0, 3], [0, 0]])).weight == 3
    with pytest.raises(dg.InputError, match="row 2: the weight nan"):
        dg.match((*ends[:2], cupy.array([1, np.nan])))


@pytest.mark.emulated
def test_boundaries_stay_on_the_devices_if_the_exchange_carries_them():
    matrix, _, plain = make_case("random", "tied", 200, seed=0)
    carrying = patch("tests.thread_team._QueueExchange.carries_device_arrays", True)
    with emulated_gpu() as cupy, window_of(0), workers_of(3), carrying:
        graph = dg.load(matrix)
        uploaded = cupy.uploaded_bytes
        assert dg.match(graph).stats.rounds > 1
        assert cupy.uploaded_bytes - uploaded == 3 * 4 * 4  # Where each outbox's regions lie.
        assert_greedy(graph, plain, ["degree"])


@pytest.mark.emulated
@pytest.mark.parametrize("workers", [2, 9])
def test_a_step_is_a_few_launches_and_one_download_for_any_number_of_peers(workers):
    matrix, _, _ = make_case("grid", "distinct", 400, seed=0)
    shuffled = np.random.default_rng(0).permutation(400)
    edges = shuffled[matrix.row], shuffled[matrix.col], matrix.data
    with emulated_gpu() as cupy, window_of(0), workers_of(workers):
        graph = dg.load(edges)
        # A round of a matching is two steps. The setup takes up to 5 launches and 4 downloads.
        for solve, steps, launches in ((dg.color, 1, 4), (dg.mis, 1, 4), (dg.match, 2, 12)):
            cupy.launches = cupy.downloads = 0
            rounds = solve(graph).stats.rounds + (solve is dg.mis)
            assert rounds <= cupy.launches / workers <= launches * rounds + 5
            assert cupy.downloads / workers <= steps * rounds + 4


@pytest.mark.emulated
@pytest.mark.parametrize("window", ["off", "tiny"])
@pytest.mark.parametrize("blocks", [1, 3, 7])
def test_workers_with_and_without_a_gpu_work_together(window, blocks):
    def every_other(device, threads):
        return next(devices)(threads)

    devices = cycle([CpuDevice, lambda threads: CudaDevice()])
    matrix, _, plain = make_case("random", "tied", 150, seed=blocks)
    mixed = patch("distgraph.ingest._build.select_device", every_other)
    with emulated_gpu(), window_of(WINDOWS[window]), workers_of(3), small_limits(), mixed:
        graph = dg.load(matrix, blocks=blocks)
        assert dg.mis(graph).stats.device == "cpu+gpu"
        assert_greedy(graph, plain)
        assert (
            dg.mis(graph, distance=2).mask.tolist()
            == dg.mis(alone(plain), distance=2).mask.tolist()
        )


def test_a_load_keeps_no_pinned_memory():
    with emulated_gpu() as cupy:
        dg.load(([0], [1]), device="gpu")
    assert cupy.uploaded_bytes and not cupy.staged


@pytest.mark.parametrize("step", [1, 2])
def test_a_large_upload_pins_no_copy(step):
    array = np.arange(1 << 21)[::step]
    with emulated_gpu() as cupy:
        device = CudaDevice()
        assert (device.get(device.put(array)) == array).all()
    assert not cupy.staged


def test_a_gpu_too_old_for_cuda_13_names_the_other_extra():
    with emulated_gpu() as cupy, patch.object(cupy.cuda.Device, "compute_capability", "70"):
        with pytest.raises(dg.InputError, match=r"7.0; install .* cuda12"):
            dg.load(([0], [1]), device="gpu")
        cupy.cuda.runtime.runtimeGetVersion = lambda: 12_090
        assert dg.load(([0], [1]), device="gpu").n_edges == 1


@pytest.mark.emulated
@pytest.mark.slow
def test_a_whole_group_takes_a_hub_in_a_row_step():
    def results(device):
        graph = dg.load(make_case("hubs", "tied", 90, 3)[0], device=device, bipartite=False)
        matching = dg.match(graph, effort="best")
        return [
            matching.upper_bound,
            edges_of(graph.contract(matching)),
            dg.match(graph, capacity=3).pairs.tolist(),
            dg.color(graph, balance=True).colors.tolist(),
            dg.mis(graph, distance=2, assign=True).representative.tolist(),
        ]

    def few(source):
        return source.replace("HUB_ROW = 2048", "HUB_ROW = 40").replace("GROUP = 64", "GROUP = 2")

    assert all(word in program_source(nets_cuda.PROGRAM) for word in ("= 2048", "GROUP = 64"))
    with emulated_gpu(edit=few):
        found = results("gpu")
    assert found == results("cpu")

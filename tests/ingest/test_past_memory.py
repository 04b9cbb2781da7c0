"""A graph that does not fit goes through the disk, and gives the same bytes as one that does."""

import errno
import os
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import distgraph as dg
from distgraph._progress import listener
from distgraph.io.formats._generators import Rmat, Uniform
from tests.cases import drawing
from tests.contents import edges_of, written
from tests.rigging import emulated_gpu, in_slices, memory_of, settings_of, small_limits, workers_of

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc, or uses /dev/shm")

IDS = {
    "dense": lambda ids: ids,
    "gaps": lambda ids: ids * 3 - 40,
    "hashed": lambda ids: (ids.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15),
    "text": lambda ids: np.char.add(ids.astype(str), "é"),
    "bytes": lambda ids: pa.array([b"\xff%d" % one for one in ids.tolist()]),
}
READINGS = (
    {},
    {"weight": False},
    {"bipartite": True},
    {"duplicates": "sum"},
    {"absolute": True, "min_weight": 1},
    {"costs": True},
    {"induced": True},
)


def is_on_disk(graph):
    return any(graph._held.on_shards(lambda shard: shard.is_on_disk))


def files_of(graph, folder):
    graph.save(folder)
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def answers(graph):
    results = dg.color(graph), dg.match(graph), dg.mis(graph)
    for result in results:
        dg.verify(graph, result)
    return [result.to_frame().values.tolist() for result in results]


def data_of(form, reading, seed):
    """Return 400 entries with repeats and loops, and the keywords to load them with."""
    random = np.random.default_rng(seed)
    ends, listed = random.integers(60, size=(2, 400)), np.arange(0, 60, 2)
    weights = random.integers(-1, 6, 400) / 10 * 7
    if form in IDS:
        columns = dict(zip(("source", "target"), map(IDS[form], ends), strict=True))
        table = pa.table(columns | {"weight": weights})
        data, listed = pa.Table.from_batches(table.to_batches(37)), IDS[form](listed)
    else:
        data = scipy.sparse.coo_array((weights, ends), shape=(60, 60))
        data = (data + data.T).tocsr() if form == "symmetric" else data
    return data, {"bipartite": False} | reading | (
        {"vertices": listed} if "induced" in reading else {}
    )


@drawing(150)
@given(
    st.sampled_from([*IDS, "repeats", "symmetric"]),
    st.sampled_from(READINGS),
    st.sampled_from([1, 2500, 9000]),
    st.sampled_from([1, 2, 5]),
    st.sampled_from([None, 7]),
    st.integers(0, 99),
)
def test_any_input_gives_the_same_store(tmp_path, form, reading, memory, workers, blocks, seed):
    data, keywords = data_of(form, reading, seed)
    expected = files_of(dg.load(data, device="cpu", **keywords), tmp_path / "a.dg")
    reopened = files_of(dg.load(tmp_path / "a.dg", device="cpu"), tmp_path / "c.dg")
    with workers_of(workers), small_limits():
        where = {"device": "cpu", "memory": memory, "blocks": blocks, "threads": 1 + seed % 3}
        graph = dg.load(data, **where, **keywords)
        assert files_of(graph, tmp_path / "b.dg") == expected
        assert is_on_disk(graph) or memory > 1
        assert files_of(dg.load(tmp_path / "a.dg", **where), tmp_path / "c.dg") == reopened


def test_text_files_of_integers_and_of_words(tmp_path):
    lines = [f"{at % 91},{at % 83}\n" for at in range(3000)]
    for last in ("", "a,b\n"):
        path = written(tmp_path, "".join(["source,target\n", *lines, last]))
        graphs = (dg.load(path, text_ids=bool(last), memory=memory) for memory in (None, 1))
        assert edges_of(next(graphs)) == edges_of(next(graphs))


def test_what_dask_computes_waits_on_disk_too():
    frame = Rmat(7).table(0).to_pandas()
    parts = pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=5)
    assert answers(dg.load(parts, memory=1)) == answers(dg.load(frame))


@pytest.mark.parametrize("workers", [1, 3])
def test_hubs_larger_than_a_slice_and_side_by_side(device, workers):
    leaves = np.arange(8, 608)
    data = np.repeat(np.arange(8), 600), np.tile(leaves, 8), np.arange(4800) % 7 + 1.0
    with workers_of(workers), in_slices(device == "gpu"):
        graph = dg.load(data, memory=1, device=device, bipartite=False)
    assert is_on_disk(graph) or device == "gpu"
    assert answers(graph) == answers(dg.load(data, device="cpu", bipartite=False))


def test_a_store_behind_a_url(s3):
    url, keywords, _ = s3
    whole = dg.load(data_of("text", {}, 0)[0], absolute=True)
    whole.save(f"{url}/graph.dg", **keywords)
    with workers_of(3):
        graph = dg.load(f"{url}/graph.dg", memory=1, **keywords)
    assert (is_on_disk(graph), answers(graph)) == (True, answers(whole))


def test_on_dask_workers_the_files_are_in_their_own_folders(cluster):
    def deleted(dask_worker):
        names = (os.readlink(one.path) for one in os.scandir("/proc/self/fd"))
        return sum(
            one.startswith(dask_worker.local_directory) and "deleted" in one for one in names
        )

    with dg.load(Rmat(9), memory="20k", client=cluster) as graph:
        assert answers(graph) == answers(dg.load(Rmat(9)))
        assert sys.platform != "linux" or all(cluster.run(deleted).values())


def test_a_job_that_does_not_fit_beside_the_edges_sends_them_to_disk():
    data = Uniform(2000, degree=40)
    graph, expected = dg.load(data, device="cpu"), dg.match(dg.load(data), capacity=2).pairs
    with (
        memory_of(2**19),
        settings_of({"api._admission.JOB_BYTES": 0, "api._job_memory.FILE_PIECE": 0}),
    ):
        assert not is_on_disk(graph)
        assert np.array_equal(dg.match(graph, capacity=2).pairs, expected)
    assert is_on_disk(graph)
    assert answers(graph) == answers(dg.load(data))


def test_what_needs_its_rows_is_refused_with_the_figure():
    graph = dg.load(Uniform(20_000), memory="1M", device="cpu")
    with pytest.raises(dg.InputError, match=r"balance=True at distance 2 .* about 6\.\d MiB"):
        dg.color(graph, distance=2, balance=True)


def test_vertices_that_do_not_fit_are_refused_before_the_load():
    with (
        patch.object(Uniform, "_ends", side_effect=AssertionError),
        pytest.raises(dg.InputError, match=r"about 34\d\.\d MiB of memory within memory=, and 100"),
    ):
        dg.load(Uniform(10**7), memory="100M", device="cpu")


def test_a_small_disk_is_refused_with_the_figure(tmp_path):
    usage = shutil.disk_usage(tmp_path)._replace(free=2**20)
    with (
        patch("shutil.disk_usage", lambda folder: usage),
        pytest.raises(dg.InputError, match=r"26\.\d MiB of disk in .*, and 1\.0 MiB is free. Name"),
    ):
        dg.load(Uniform(10**5), memory="4M", scratch=tmp_path, device="cpu")


@linux_only
def test_a_folder_in_memory_is_refused_only_if_it_is_needed():
    assert dg.load(Uniform(10**5), scratch="/dev/shm").n_vertices == 10**5
    with pytest.raises(dg.InputError, match=r"26\.\d MiB of disk, since /dev/shm is itself in"):
        dg.load(Uniform(10**5), memory="4M", scratch="/dev/shm", device="cpu")


@linux_only
@pytest.mark.parametrize("workers", [1, 3])
def test_a_disk_that_fills_at_any_write_is_a_clear_error_and_leaves_nothing(tmp_path, workers):
    def write(*args):
        written.append(None)
        if len(written) > allowed:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return pwrite(*args)

    def work():
        written.clear()
        with workers_of(workers), patch("os.pwrite", write):
            dg.match(dg.load(Rmat(6), memory=1, scratch=tmp_path, device="cpu"), capacity=2)

    pwrite, written, allowed = os.pwrite, [], 10**9
    work()
    for allowed in range(0, len(written), len(written) // 12):  # noqa: B007
        with pytest.raises(
            dg.DistgraphError, match=r"scratch files in .*\(No space left.*scratch="
        ):
            work()
        assert not os.listdir(tmp_path)


@linux_only
def test_scratch_files_are_private_and_end_with_their_graph_or_process(tmp_path):
    def files(pid):
        paths = (one.path for one in os.scandir(f"/proc/{pid}/fd"))
        return [os.stat(one) for one in paths if os.readlink(one).startswith(str(tmp_path))]

    with dg.load(Rmat(8), memory=1, scratch=tmp_path):
        assert {(stat.S_IMODE(one.st_mode), one.st_nlink) for one in files("self")} == {(0o600, 0)}
    assert not files("self")
    program = "import distgraph as dg, sys; g = dg.load(([0], [1]), memory=1, scratch=sys.argv[1])"
    command = [sys.executable, "-uc", f"{program}; print(); input()", tmp_path]
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert files(process.pid)
        process.send_signal(signal.SIGKILL)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        *(
            ({"memory": one}, "memory must be a size")
            for one in (0, -1, True, "G", "4 lots", np.nan)
        ),
        ({"scratch": 3}, "scratch must be the name of a folder"),
        ({"scratch": "/no/such/folder"}, "is no folder that every worker can write in"),
    ],
)
def test_bad_keywords(keywords, message):
    with pytest.raises(dg.InputError, match=message):
        dg.load(([0], [1]), **keywords)


@pytest.mark.parametrize("size", ["4G", "4 gb", "4GiB", "4096m", 2**32, 4.0 * 2**30, "4294967296"])
def test_sizes_are_in_powers_of_1024(size):
    assert (
        dg.load(([0], [1]), memory=size)._held.place(dg.load(([0], [1]))._held.team).limits.memory
        == 2**32
    )


def test_progress_shows_the_pass_and_the_bytes(tmp_path):
    token = listener.set((shown := []).append)
    try:
        graph = dg.load(Uniform(20_000, degree=40), memory="3M", device="cpu")
        dg.verify(graph, dg.color(graph))
        graph.save(tmp_path / "graph.dg")
    finally:
        listener.reset(token)
    lines = {f"{one.stage}: {one.detail}" for one in shown}
    assert {
        "loading: sorting the edges on disk, 12.2 MiB of 12.2 MiB",
        "solving: pass 2, 3.0 MiB of 3.0 MiB read",
        "verifying: pass 1, 3.0 MiB of 3.0 MiB read",
        "writing: 9.3 MiB of 9.3 MiB",
    } <= lines


def test_the_commands_take_both_flags(cli):
    pd.DataFrame(Rmat(8).table(0).to_pydict()).to_csv("edges.csv", index=False)
    os.mkdir("spill")
    assert cli("match", "edges.csv", "-o", "a.csv").status == 0
    assert cli("convert", "edges.csv", "g.dg", "--memory", "9k", "--scratch", "spill").status == 0
    assert cli("match", "g.dg", "-o", "b.csv", "--memory", "9k", "--verify").status == 0
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()
    assert "--scratch /x is no folder" in cli("mis", "g.dg", "--scratch", "/x").err


@pytest.mark.emulated
@pytest.mark.parametrize("solve", [dg.color, dg.match, dg.mis])
def test_a_gpu_a_quarter_of_the_graph_s_size(solve):
    whole = dg.load(data := Uniform(600, degree=80), device="cpu")
    size = whole._held.summary.n_bytes
    with emulated_gpu() as cupy:
        cupy.cuda.runtime.memGetInfo = lambda: (size // 4, size // 4)
        result = solve(dg.load(data))
        assert (result.stats.device, cupy.uploaded_bytes < 2 * size) == ("gpu", True)
        assert result.to_frame().equals(solve(whole).to_frame())


@pytest.mark.emulated
@pytest.mark.parametrize("is_declared", [True, False])
def test_a_gpu_too_small_for_the_vertices(is_declared):
    data = Rmat(9) if is_declared else Rmat(9).table(0)
    with emulated_gpu() as cupy:
        cupy.cuda.runtime.memGetInfo = lambda: (1000, 1000)
        with pytest.warns(dg.DistgraphWarning, match="running on the CPU.*the vertices need about"):
            assert dg.mis(dg.load(data)).stats.device == "cpu"
        with pytest.raises(dg.InputError, match=r"holding the vertices needs .* of GPU memory"):
            dg.load(data, device="gpu")
        if is_declared:  # Warnings are errors here, so this one shows that nothing was read yet.
            with (
                patch.object(Rmat, "_ends", side_effect=OSError),
                pytest.raises(dg.DistgraphWarning),
            ):
                dg.load(data)
    assert cupy.uploaded_bytes == 0

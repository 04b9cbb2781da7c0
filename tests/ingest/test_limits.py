"""Input that is past a limit, or cannot fit, is refused before it takes the memory."""

import gzip
import os
import resource
import subprocess
import sys

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import distgraph as dg
from distgraph.algorithms.mis._job import SetJob
from distgraph.api._admission import admit
from distgraph.api._load import plan
from distgraph.devices import _memory
from distgraph.devices._threads import Threads
from distgraph.engine._exchange import LocalExchange
from distgraph.engine._window import WindowSizes
from distgraph.ingest._entries import Entries
from distgraph.io._options import ReadOptions
from distgraph.io.formats._generators import Grid, Rmat
from tests.contents import read, written
from tests.rigging import emulated_gpu, memory_of, settings_of, workers_of

BANNER = "%%MatrixMarket matrix coordinate real general\n"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (BANNER + f"{2**40 + 1} {2**40 + 1} 0\n", [], "limit of 2^40"),
        (BANNER + f"{10**9} {10**9} 0\n", [], "needs about 33.5 GiB of memory"),
        ("1,2\n", ["--vertices", 10**11], "needs about 4.0 TiB"),
        ("1,2\n", ["--blocks", 65537], "from 1 to 65,536"),
        (f"source,target\na,{'x' * 65537}\n", [], "limit of 64 KiB"),
        (gzip.compress(b"x" * 2**20) * 4096, [], "longer than the limit of 16 MiB"),
    ],
    ids=["vertices", "memory", "listed vertices", "blocks", "id", "line"],
)
def test_refusals_under_a_cap_of_two_gibibytes(tmp_path, content, flags, message):
    command = [
        sys.executable,
        "-m",
        "distgraph",
        "color",
        written(tmp_path, content),
        *map(str, flags),
    ]
    done = subprocess.run(
        [*command, "--device", "cpu"],
        capture_output=True,
        text=True,
        timeout=120,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31)),
    )
    assert done.returncode == 2
    assert message in done.stderr


def test_an_id_at_the_limit_loads(tmp_path):
    assert len(read(tmp_path, f"a,{'x' * 65536}\n", header=False).ids[1]) == 65536


def test_a_file_that_hides_its_size_goes_to_disk_as_it_is_read(tmp_path):
    content = gzip.compress(b"1,2\n" * 2**20) * 1000
    hidden = {"io._files.File.estimated_content_size": lambda file: 0}
    no_disk = {"devices._files.is_in_memory": lambda folder: True}
    with (
        memory_of(2**26),
        settings_of(hidden | no_disk),
        pytest.raises(dg.InputError, match=r"does not fit, and .* is itself in memory"),
    ):
        read(tmp_path, content)


def test_workers_on_one_host_share_its_memory():
    with (
        memory_of(2**26),
        workers_of(4),
        pytest.raises(dg.InputError, match=r"one of 4 workers, and 16\.0 MiB is free"),
    ):
        dg.load(Rmat(scale=20))


def test_a_compressed_file_need_not_fit_its_one_reader(tmp_path):
    content = gzip.compress(b"".join(b"%d,0\n" % row for row in range(1, 2**20 + 1)), 1) * 8
    held, number = [], Entries.number

    def counting(entries):
        held.append(sum(map(len, entries._ends[0])))
        return number(entries)

    with workers_of(4), settings_of({"ingest._entries.Entries.number": counting}):
        assert read(tmp_path, content, "edges.csv.gz").n_edges == 2**20
    assert (sum(held), max(held) < 1.2 * 2**21) == (2**23, True)


def test_ids_are_counted_before_they_are_refused():
    names = pa.array([f"{number:0100}" for number in range(100_000)])
    with memory_of(64 * 2**20):
        few = names.take(np.arange(100_000) % 1000)
        assert dg.load((few[:-1], few[1:]), threads=1).n_vertices == 1000
    with memory_of(48 * 2**20), pytest.raises(dg.InputError, match="the arrays needs about"):
        dg.load((names[:-1], names[1:]), threads=2)


def test_long_ids_are_read_in_batches_of_few_bytes(tmp_path):
    ids = [f"{number:060000}" for number in range(300)]
    pq.write_table(pa.table({"source": ids, "target": ids}), tmp_path / "edges.parquet")
    (piece,) = plan(tmp_path / "edges.parquet", [None, None], ReadOptions()).parts.pieces
    sizes = [batch.sources.nbytes for batch in piece.read(Threads(1))]
    assert (sum(sizes) > 300 * 60_000, max(sizes) < 2.1 * 2**20) == (True, True)


def test_a_job_is_refused_by_its_own_need_and_leaves_the_graph_usable():
    graph = dg.load(Grid((500, 500)), device="cpu")
    with memory_of(24 * 2**20):
        with pytest.raises(dg.InputError, match=r"the job needs about \d\d\.\d MiB.*24\.0 MiB is"):
            dg.match(graph, effort="best")
        with pytest.raises(dg.InputError, match="reading the vertices' values needs"):
            dg.mis(graph, priority=np.arange(250_000))
        matching = dg.match(graph)
        with pytest.raises(dg.InputError, match="making the result's table needs"):
            matching.to_frame()
    assert len(matching.to_frame()) == matching.n_pairs


def test_the_window_grows_only_into_free_memory():
    graph, sizes = dg.load(([0], [1]), device="cpu"), WindowSizes(2**10, 2**24)
    arguments = LocalExchange(), graph._held.shard, SetJob(), False, sizes, 2
    with memory_of(2**26):
        assert 2**14 < admit(*arguments)[1].largest < 2**17
    with memory_of(2**40):
        assert admit(*arguments)[1] == sizes


def test_dask_s_limit_refuses_a_job_and_kills_no_worker(cluster):
    def limit(extra, dask_worker):
        used = psutil.Process().memory_info().rss
        dask_worker.memory_manager.memory_limit = extra and (used + extra) / 0.95

    graph = dg.load((np.zeros(10**6, int), np.arange(1, 10**6 + 1)), blocks=16, client=cluster)
    before = cluster.run(os.getpid)
    cluster.run(limit, 200 * 2**20)
    try:
        with pytest.raises(dg.InputError, match="ghosts' rows"):
            dg.mis(graph, distance=2)
    finally:
        cluster.run(limit, None)
    assert (cluster.run(os.getpid), dg.mis(graph).size) == (before, 10**6)


@pytest.mark.emulated
def test_a_job_is_held_to_the_memory_of_its_gpu():
    with emulated_gpu() as cupy, memory_of(2**40):
        graph = dg.load(Rmat(scale=8))
        cupy.cuda.runtime.memGetInfo = lambda: (50_000, 50_000)
        whole = dg.match(graph)
        assert not graph._held.shard.get().slicing
        assert dg.match(graph, variant="sorted").weight == whole.weight
        assert graph._held.shard.get().slicing
        cupy.cuda.runtime.memGetInfo = lambda: (5000, 5000)
        with pytest.raises(dg.InputError, match=r"the job needs about .* of GPU memory"):
            dg.match(graph)


@pytest.mark.parametrize(
    ("membership", "folder", "limit", "usage"),
    [
        ("0::/job/step", "job", "memory.max", "anon"),
        ("4:memory:/job/step", "memory/job", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_a_control_group_s_limit_is_found_on_a_parent(tmp_path, membership, folder, limit, usage):
    (tmp_path / folder).mkdir(parents=True)
    written(tmp_path / folder, "5000\n", limit)
    written(tmp_path / folder, f"file 4000\n{usage} 1200\n", "memory.stat")
    paths = {
        "devices._memory._RESERVED_BYTES": 0,
        "devices._cgroups._ROOT": tmp_path,
        "devices._cgroups._MEMBERSHIP": written(tmp_path, membership),
    }
    with settings_of(paths):
        assert min(_memory.free_bytes(None).values()) == 3800

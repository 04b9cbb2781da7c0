"""`info --estimate` covers what a job really takes, and follows the job's flags."""

import gzip
import shutil
import sys
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import distgraph as dg
from distgraph.io.formats._generators import Grid
from scripts.benchmark.memory import in_new_process, measure, write_graph
from tests.contents import written
from tests.rigging import memory_of

BANNER = "%%MatrixMarket matrix coordinate real general\n"


def estimate(cli, *words):
    return cli("info", *words, "--estimate", "--json").json


def peak(cli, *words):
    return estimate(cli, *words)["bytes_per_worker"]["peak"]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")
@pytest.mark.parametrize(("graph", "most"), [("R-MAT", 1.6), ("Mesh", 1.6), ("Long ids", 4)])
@pytest.mark.slow
def test_the_estimate_covers_the_peak_of_a_whole_command(tmp_path, graph, most):
    files = tmp_path / "small.parquet", tmp_path / "large.parquet"
    for n_entries, path in zip((2**15, 2**22), files, strict=True):
        write_graph(graph, n_entries, path)
    for said, measured in in_new_process(measure, *files, ["mis", "match"], 1):
        assert 1 <= said / measured <= most


def test_a_header_is_enough(cli):
    written(".", gzip.compress(f"{BANNER}{10**9} {10**9} {10**10}\n".encode()), "a.mtx.gz")
    keys = estimate(cli, "a.mtx.gz", "--workers", 64)
    assert (keys["vertices"], keys["entries"], keys["workers"]) == (10**9, 10**10, 64)
    assert keys["bytes_per_worker"]["blocks"] > 24 * 10**10 / 64
    # One worker reads it all, but deals it out.
    assert 48 * 10**10 / 64 < keys["bytes_per_worker"]["loading"] < 16 * 10**10


@pytest.mark.parametrize("shape", ["star", "path", "shuffled path"])
def test_a_table_s_vertices_are_judged_from_a_sample(cli, monkeypatch, shape):
    monkeypatch.setattr("distgraph.ingest._sample._MOST_ROWS", 20_000)
    ends = np.arange(10**5, 3 * 10**5)
    table = pd.DataFrame({"source": (ends - 1) * (shape != "star"), "target": ends})
    table.sample(frac=1, random_state=0).to_csv("shuffled path.csv", index=False)
    table.to_csv(f"{shape.split()[-1]}.csv", index=False)
    keys = estimate(cli, f"{shape}.csv")
    assert keys["vertices_assumed"]
    assert keys["entries"] == pytest.approx(200_000, rel=0.01)
    assert keys["vertices"] == pytest.approx(200_000, rel=0.1)
    assert estimate(cli, f"{shape}.csv", "--vertices", 300_000)["vertices"] == 300_000


def test_the_job_s_flags_count(cli):
    dg.load(Grid((1200, 1200))).save("mesh.dg")
    fast = {job: peak(cli, "mesh.dg", "--job", job) for job in ("color", "match", "mis")}
    assert peak(cli, "mesh.dg") == fast["match"] > fast["color"]
    assert peak(cli, "mesh.dg", "--job", "match", "--effort", "best") > fast["match"]
    far = peak(cli, "mesh.dg", "--distance", 2, "--blocks", 8)
    assert far > peak(cli, "mesh.dg", "--job", "color", "--blocks", 8) > fast["color"]
    on_gpu = [
        estimate(cli, "mesh.dg", "--variant", name)["bytes_per_worker"]["gpu"]
        for name in ("queue", "sorted")
    ]
    assert on_gpu[1] > on_gpu[0]


def test_adding_up_a_table_without_weights_gives_it_some(cli):
    written(".", "".join(f"{at % 997},{at % 991}\n" for at in range(10**5)))
    plain, summed = (
        estimate(cli, "edges.csv", "--job", "match", *flags)["bytes_per_worker"]["blocks"]
        for flags in ([], ["--duplicates", "sum"])
    )
    assert summed == pytest.approx(3 * plain, rel=0.05)


@pytest.mark.parametrize("job", ["color", "match"])
def test_the_least_memory_and_its_disk_are_enough(cli, job):
    written(".", gzip.compress(f"{BANNER}{10**6} {10**6} {10**9}\n".encode()), "a.mtx.gz")
    need = estimate(cli, "a.mtx.gz", "--job", job)["bytes_per_worker"]
    assert max(need["least_gpu"], need["least"]) < need["peak"] / 50 < need["blocks"] < need["disk"]
    usage = shutil.disk_usage(".")._replace(free=need["disk"])
    with memory_of(need["least"]), patch("shutil.disk_usage", lambda folder: usage):
        assert "cut short" in cli(job, "a.mtx.gz", "--device", "cpu").err


@pytest.mark.parametrize("content", ["", "source,target\n", "1,1\n", "a,b\nb,7\n"])
def test_a_tiny_input(cli, content):
    written(".", content)
    assert 0 < peak(cli, "edges.csv", "--workers", 3, "--distance", 2) < 2**25


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--estimate --job match --distance 2", "match does not take --distance"),
        ("--estimate --balance --assign", "no job takes --balance with --assign"),
        ("--estimate --job mis --distance 2 --effort best", "is not supported together with"),
        ("--effort best", "--effort belongs to --estimate"),
    ],
)
def test_flags_that_fit_no_job(cli, flags, message):
    outcome = cli("info", written(".", "1,2\n"), *flags.split())
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err

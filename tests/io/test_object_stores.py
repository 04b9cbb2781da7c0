"""Inputs, results and stores behind URLs, against an S3 service on loopback."""

import gzip
import json
import traceback
import uuid
import zipfile
from unittest.mock import patch

import fsspec
import numpy as np
import pandas as pd
import pytest

import distgraph as dg
from distgraph.cli._main import main
from distgraph.io._destination import refuse_replacing_input
from distgraph.io.formats._generators import Rmat
from distgraph.io.places._names import holder_of
from tests.conftest import REFERENCE_DATA
from tests.contents import contents_of, edges_of
from tests.rigging import settings_of, workers_of
from tests.s3 import SECRET

EDGES = (["a", "b", "c"] * 9, [f"é{at}" for at in range(27)], range(27))


def names_in(system, url):
    return sorted(name.partition("/")[2] for name in system.find(url))


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out/"])
def test_a_result_is_written_replaced_and_read(s3, anywhere, tmp_path, name):
    url, reach, system = s3
    dg.mis(EDGES).write(f"{url}/{name}", **reach)
    (matching := dg.match(EDGES)).write(f"{url}/{name}", **reach)
    assert dg.match(dg.load(f"{url}/{name}", **reach)).to_frame().equals(matching.to_frame())
    if name.endswith("/"):
        assert names_in(system, url)[:2] == ["out/_SUCCESS", "out/_distgraph.json"]
        assert pd.read_parquet(f"{url}/{name}", **reach).equals(matching.to_frame())
    else:
        matching.write(tmp_path / name)
        assert names_in(system, url) == [name]
        assert system.cat(f"{url}/{name}") == (tmp_path / name).read_bytes()


@pytest.mark.parametrize("data", [EDGES, Rmat(6)], ids=["text", "numbered"])
def test_a_store_has_the_same_arrays_behind_a_url(s3, tmp_path, data):
    url, reach, system = s3
    with workers_of(3), settings_of({"io.store._manifest.CHECKED_BYTES": 2048}):
        graph = dg.load(data)
        graph.save(tmp_path / "graph.dg")
        for _ in range(2):
            graph.save(f"{url}/graph.dg", **reach)
        assert edges_of(dg.load(f"{url}/graph.dg", **reach)) == edges_of(graph)
        system.get(f"{url}/graph.dg", str(tmp_path / "copy.dg"), recursive=True)
        assert edges_of(dg.load(tmp_path / "copy.dg")) == edges_of(graph)
    there, here = (contents_of(tmp_path / name) for name in ("copy.dg", "graph.dg"))
    tag = json.loads(there.pop("distgraph.json"))["graph"]["tag"]
    del here["distgraph.json"]
    assert {name.replace(f".{tag}", ""): content for name, content in there.items()} == here


def test_a_table_of_vertices_behind_a_url(s3, anywhere):
    url, reach, system = s3
    system.pipe({f"{url}/e/1.csv": b"from,to\na,b\n", f"{url}/v.csv": b"id,rate\na,1\nb,2\n"})
    graph = dg.load(f"{url}/e/*.csv", vertices=f"{url}/v.csv", **reach)
    assert dg.mis(graph, priority="rate").mask.tolist() == [False, True]
    for name in ("v.csv", "e/1.csv", "e/"):
        with pytest.raises(dg.InputError, match="would replace or join the input"):
            dg.mis(graph).write(f"{url}/{name}", **reach)
    with pytest.raises(dg.InputError, match="holds other data"):
        dg.mis(EDGES).write(f"{url}/e/", **reach)


def test_a_failed_write_leaves_the_earlier_result(s3):
    url, reach, system = s3
    dg.match(EDGES).write(f"{url}/out/", **reach)
    before = system.cat(system.find(url))
    with patch("distgraph.io.results._write._write_parquet", side_effect=OSError("full")):
        for name in ("out/", "other.parquet"):
            with pytest.raises(dg.DistgraphError, match="full"):
                dg.mis(EDGES).write(f"{url}/{name}", **reach)
    assert system.cat(system.find(url)) == before


def test_no_message_shows_an_option(s3):
    url, reach, _ = s3
    wrong = {**reach["storage_options"], "endpoint_url": SECRET}
    for attempt in (
        lambda: dg.load(f"{url}/edges.csv", storage_options=wrong),
        lambda: dg.mis(EDGES).write(f"{url}/out.csv", storage_options=wrong),
        lambda: dg.load(EDGES).save(f"{url}x/graph.dg", **reach),
        lambda: dg.load(f"{url}/edges.csv", storage_options=SECRET),
        lambda: dg.mis(f"{url}/edges.csv", **reach),
    ):
        with pytest.raises(dg.InputError) as caught:
            attempt()
        assert SECRET not in "".join(traceback.format_exception(caught.value))


def test_other_file_systems(cli, tmp_path):
    folder = f"memory://{uuid.uuid4().hex}"
    assert cli("generate", "grid", "--shape", 9, "-o", f"{folder}/edges/").status == 0
    assert cli("convert", f"{folder}/edges", f"{folder}/graph.dg").status == 0
    assert cli("color", f"{folder}/graph.dg", "-o", f"file://{tmp_path}/out.csv").status == 0
    assert cli("verify", f"{folder}/edges", "out.csv").status == 0


@pytest.mark.parametrize("name", ["what?.csv", "a*/out.csv", "run[1]/", "g[1].dg"])
def test_a_name_is_no_glob(s3, name):
    url, reach, system = s3
    bystanders = {f"{url}/{one}": b"1,2\n" for one in ("whatX.csv", "ab/out.csv", "run1/a.csv")}
    system.pipe(bystanders)
    for edges in (EDGES, (["x"], ["y"])):
        write = dg.load(edges).save if name.endswith(".dg") else dg.match(edges).write
        write(f"{url}/{name}", **reach)
    assert edges_of(dg.load(f"{url}/{name}", **reach)) == {("x", "y"): 1}
    assert {system.cat_file(one) for one in bystanders} == {b"1,2\n"}
    assert sum(not one.startswith(name) for one in names_in(system, url)) == 3


@pytest.mark.parametrize(
    ("pattern", "sources"),
    [
        ("e/*.csv", [1]),
        ("e/*", [1, 2]),
        ("e/**/*.csv", [1, 2]),
        ("*/s?b/b.csv", [2]),
        ("e", [1, 2]),
    ],
)
def test_a_glob_matches_the_same_behind_a_url_and_on_a_disk(s3, tmp_path, pattern, sources):
    url, reach, system = s3
    files = {
        "a.csv": b"1,9\n",
        "sub/b.csv": b"2,9\n",
        "_SUCCESS": b"",
        ".x.partial/c.csv": b"3,9\n",
    }
    system.pipe({f"{url}/e/{name}": content for name, content in files.items()})
    system.get(f"{url}/e", str(tmp_path), recursive=True)
    for root in (url, tmp_path):
        assert [source for source, _ in edges_of(dg.load(f"{root}/{pattern}", **reach))] == sources


@pytest.mark.parametrize("end", ["", "/"])
def test_an_empty_object_does_not_hide_the_folder_of_its_name(s3, end):
    url, reach, system = s3
    for key, body in (("e", b""), ("e/", b""), ("e/a.csv", b"1,2\n2,3\n"), ("g", b"")):
        system.call_s3("put_object", Bucket=url[5:], Key=key, Body=body)
    dg.load(f"{url}/e{end}", **reach).save(f"{url}/g{end}", **reach)
    assert dg.load(f"{url}/g{end}", **reach).n_edges == 2


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("memory://b/e.csv", "memory:///b/e.csv"),
        ("memory://b/e.csv", "simplecache::memory://b/e.csv"),
        ("simplecache::memory://b/e.csv", "memory://b/x/../e.csv"),
        ("memory://b/*.csv", "memory://b//e.csv"),
        ("s3://b/e.csv", "s3a://b/e.csv"),
    ],
)
def test_no_output_is_an_input_by_another_url(source, output):
    with pytest.raises(dg.InputError, match="would replace or join the input"):
        refuse_replacing_input(output, [holder_of(source)])


def test_chained_urls(tmp_path):
    folder = f"simplecache::memory://{uuid.uuid4().hex}"
    with zipfile.ZipFile(archive := tmp_path / "z.zip", "w") as files:
        files.writestr("a.csv", "1,2\n")
        files.writestr("b.csv", "3,4\n")
    for pattern, n_edges in (("a.csv", 1), ("*.csv", 2)):
        graph = dg.load(f"zip://{pattern}::file://{archive}")
        graph.save(f"{folder}/graph.dg")
        dg.match(graph).write(f"{folder}/pairs/")
        assert [dg.load(f"{folder}/{one}").n_edges for one in ("graph.dg", "pairs")] == [
            n_edges
        ] * 2
    with pytest.raises(dg.InputError, match="cannot be written through zip"):
        dg.load(EDGES).save(f"zip://c/d.dg::file://{archive}")
    with pytest.raises(dg.InputError, match="would replace the input"):
        graph.save(archive)


def table_of(n_rows, is_text):
    sources, targets = np.random.default_rng(0).integers(0, 1 << 30, (2, n_rows))
    table = pd.DataFrame({"source": sources, "target": targets, "weight": sources / targets})
    return table.astype({"source": str, "target": str}) if is_text else table


DOWNLOADS = {
    "parquet": lambda: [table_of(200_000, False).to_parquet(row_group_size=70_000)],
    "parquet of text": lambda: [table_of(60_000, True).to_parquet()] * 4,
    "csv": lambda: [table_of(150_000, False).to_csv(index=False).encode()],
    "small csv parts": lambda: [table_of(8_000, False).to_csv(index=False).encode()] * 12,
    "gzip": lambda: [gzip.compress(table_of(250_000, False).to_csv(index=False).encode(), 1)],
}


@pytest.mark.parametrize("kind", DOWNLOADS)
def test_input_is_fetched_about_once(s3, service, kind):
    (url, reach, system), files = s3, DOWNLOADS[kind]()
    system.pipe({f"{url}/e/{at}": content for at, content in enumerate(files)})
    with workers_of(3), service.watched() as requests:
        assert dg.load(f"{url}/e", **reach).n_edges >= 8_000
    size = sum(map(len, files))
    assert size <= sum(requests) <= 1.2 * size + (1 << 20)
    assert len(requests) < 40 * len(files) + 100


@pytest.mark.parametrize(
    "name",
    [
        "generated.csv",
        *(
            pytest.param(name, marks=pytest.mark.reference)
            for name in ("rome99.gr", "le450_15a.col", "marvel-unimodal-edges.csv", "4elt.graph")
        ),
    ],
)
def test_from_an_object_store_to_a_verified_result_there(s3, cluster, device, name):
    url, reach, system = s3
    if name == "generated.csv":
        system.pipe(f"{url}/{name}", Rmat(7).table(0).to_pandas().to_csv(index=False).encode())
    else:
        system.put(str(REFERENCE_DATA / "graphs" / name), f"{url}/{name}")
    places = [{"device": "cpu"}, {"client": cluster} if device == "cpu" else {"device": device}]
    graphs = [dg.load(f"{url}/{name}", blocks=3, **place, **reach) for place in places]
    for solve in (dg.color, dg.match, dg.mis):
        written = []
        for graph in graphs:
            solve(graph).write(f"{url}/out/", **reach)
            written.append(pd.read_parquet(f"{url}/out/", **reach))
            with patch.dict(fsspec.config.conf, s3=reach["storage_options"]):
                status = main(["verify", f"{url}/{name}", f"{url}/out/", "--device", "cpu", "-q"])
            assert status == 0
        assert len(written[0]) and written[0].equals(written[1])

"""An output replaces nothing but distgraph's own, and appears whole or not at all."""

import errno
import os
import signal
import subprocess
import sys
import uuid
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import fsspec
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import distgraph as dg
from distgraph.io.places._names import place_of
from distgraph.io.places._place import whole_file
from tests.contents import contents_of, written
from tests.rigging import workers_of

EDGES = (["b", "a", "d"], ["c", "b", "e"], [2.5, 1.0, 4.0])
PAIRS = pa.table({"source": [1, 1, 2], "target": [2, 3, 3]})
PART = "part-00000.parquet"


def edited_result(folder):
    dg.color(EDGES).write(f"{folder}/")
    pq.write_table(pq.read_table(folder / PART)[:2], folder / PART, use_dictionary=False)


def result_with_notes(folder):
    dg.color(EDGES).write(f"{folder}/")
    written(folder, "mine", "notes.txt")


def store_with_notes(folder):
    dg.load(EDGES).save(folder)
    written(folder, "mine", "notes.txt")


FOREIGN = {
    "a dataset": lambda folder: ds.write_dataset(PAIRS, folder, format="parquet"),
    "a part with our name": lambda folder: pq.write_table(PAIRS, folder / PART),
    "a part from pandas": lambda folder: PAIRS.to_pandas().to_parquet(
        folder / PART, use_dictionary=False
    ),
    "a part like ours but for the mark": lambda folder: pq.write_table(
        PAIRS, folder / PART, use_dictionary=False, write_page_checksum=True
    ),
    "another program's success": lambda folder: written(folder, "", "_SUCCESS"),
    "text under our name": lambda folder: written(folder, "mine", PART),
    "a model": lambda folder: written(folder, "mine", "weights.bin"),
    "another manifest": lambda folder: written(folder, "{}", "manifest.json"),
    "an edited result": edited_result,
    "a result with notes": result_with_notes,
    "a store with notes": store_with_notes,
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_a_folder_of_someone_else_s_is_kept(cli, tmp_path, kind):
    written(".", "1,2\n")
    (folder := tmp_path / "data").mkdir()
    FOREIGN[kind](folder)
    before = contents_of(tmp_path)
    for command in (["mis", "edges.csv", "-o", "data/"], ["convert", "edges.csv", "data"]):
        outcome = cli(*command)
        assert (outcome.status, "holds other data" in outcome.err) == (2, True)
    assert contents_of(tmp_path) == before


@pytest.mark.parametrize("kind", FOREIGN)
def test_and_so_is_one_behind_a_url(tmp_path, kind):
    FOREIGN[kind](tmp_path)
    files, url = fsspec.filesystem("memory"), f"memory://{uuid.uuid4().hex}"
    files.put(str(tmp_path), f"{url}/data", recursive=True)
    before = files.cat(files.find(url))
    for write in (dg.mis(EDGES).write, dg.load(EDGES).save):
        with pytest.raises(dg.InputError, match="holds other data"):
            write(f"{url}/data/")
    assert files.cat(files.find(url)) == before


def test_a_folder_of_parts_replaces_an_earlier_one(tmp_path, anywhere):
    with workers_of(4):
        dg.match(EDGES).write(f"{tmp_path}/out/")
    coloring = dg.color(EDGES)
    coloring.write(f"{tmp_path}/out/")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out"), coloring.to_frame())
    assert os.listdir(tmp_path) == ["out"]


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("in/edges.csv", "in/../in/edges.csv"),
        ("file://{}/in/edges.csv", "in/edges.csv"),
        ("simplecache::file://{}/in/edges.csv", "in/edges.csv"),
        ("in/*.csv", "in/edges.csv"),
        ("in", "in/edges.csv"),
        ("link.csv", "in/edges.csv"),
        ("in/edges.csv", "link.csv"),
        ("in/edges.csv", "hard.csv"),
    ],
)
def test_no_output_is_an_input_however_it_is_spelt(cli, tmp_path, source, output):
    os.mkdir("in")
    os.symlink(path := written("in", "1,2\n"), "link.csv")
    os.link(path, "hard.csv")
    outcome = cli("mis", source.format(tmp_path), "-o", output)
    assert (outcome.status, "would replace the input" in outcome.err) == (2, True)
    with pytest.raises(dg.InputError, match="would replace the input"):
        dg.mis(source.format(tmp_path)).write(output)
    assert path.read_text() == "1,2\n"


def test_nor_is_the_vertices_table_or_a_folder_of_ours_that_is_read(cli):
    written(".", "1,2\n")
    written(".", "id\n7\n", "ids.csv")
    assert cli("match", "edges.csv", "-o", "pairs/").status == 0
    assert cli("convert", "edges.csv", "graph.dg").status == 0
    before = contents_of(".")
    for command in (
        ["mis", "edges.csv", "--vertices", "ids.csv", "-o", "ids.csv"],
        ["mis", "pairs", "-o", "pairs/"],
        ["convert", "graph.dg", "graph.dg"],
    ):
        assert "would replace the input" in cli(*command).err
    assert contents_of(".") == before


@pytest.mark.parametrize("source", ["in", "in/*.csv", "**/*.csv"])
def test_an_output_among_the_inputs_is_warned_of_and_reading_it_is_refused(cli, source):
    os.mkdir("in")
    written("in", "1,2\n")
    assert "lies within the input" in cli("color", source, "-o", "in/colors.csv").err
    assert cli("color", source).status == 2
    assert "warning" not in cli("color", "in/edges.csv", "-o", "in/colors.csv").err


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("x" * 300 + ".csv", "cannot be written"),
        ("loop.csv", "cannot be written"),
        ("~no-such-user/a.csv", "cannot be written"),
        ("nul\0.csv", "cannot be written"),
        ("absent/a.csv", "does not exist"),
        ("folder.csv", "not a regular file"),
        ("kept.csv", "read-only"),
        ("mounted/", "mount point"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_an_odd_path_is_refused_before_the_work(cli, tmp_path, name, message):
    os.symlink("loop.csv", "loop.csv")
    os.mkdir("folder.csv")
    os.mkdir("mounted")
    written(".", "mine", "kept.csv").chmod(0o444)
    mounts = [SimpleNamespace(mountpoint=str(tmp_path / "mounted"))]
    with patch("psutil.disk_partitions", return_value=mounts):
        outcome = cli("mis", "not-even-read.csv", "-o", name)
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err
    assert Path("kept.csv").read_text() == "mine"


def test_the_working_folder_is_not_replaced(cli):
    with pytest.raises(dg.InputError, match="is the working folder"):
        dg.mis(EDGES).write("./")


def test_a_file_is_overwritten_through_its_link_and_keeps_its_mode(tmp_path):
    (path := written(tmp_path, "earlier", "out.csv")).chmod(0o600)
    (tmp_path / "link.csv").symlink_to(path)
    dg.match(([1], [2])).write(tmp_path / "link.csv")
    assert (path.read_text(), path.stat().st_mode & 0o777) == (
        "source,target,weight\n1,2,1\n",
        0o600,
    )


WRITES = {
    "out.csv": "dg.color(graph).write(path)",
    "out.parquet": "dg.color(graph).write(path)",
    "out/": "dg.color(graph).write(path)",
    "out.dg": "graph.save(path)",
}


@pytest.mark.parametrize("name", WRITES)
def test_a_full_disk_leaves_the_earlier_output(tmp_path, name):
    names = {"dg": dg, "path": f"{tmp_path}/{name}", "graph": dg.load(EDGES)}
    exec(WRITES[name], names)
    earlier = contents_of(tmp_path)
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with (
        patch("os.fsync", side_effect=full),
        pytest.raises(dg.DistgraphError, match="No space left"),
    ):
        exec(WRITES[name], {**names, "graph": dg.load(([1], [2]))})
    assert contents_of(tmp_path) == earlier


@pytest.mark.parametrize("name", WRITES)
def test_a_kill_while_writing_leaves_the_earlier_output(tmp_path, name):
    path = f"{tmp_path}/{name}"
    exec(WRITES[name], {"dg": dg, "path": path, "graph": dg.load(EDGES)})
    earlier = contents_of(tmp_path)
    program = (
        "import os, sys, distgraph as dg; graph, path = dg.load(([1], [2])), sys.argv[1];"
        f"os.fsync = lambda _: os.kill(os.getpid(), {signal.SIGKILL:d}); {WRITES[name]}"
    )
    assert (
        subprocess.run([sys.executable, "-c", program, path], timeout=120).returncode
        == -signal.SIGKILL
    )
    visible = {name: content for name, content in contents_of(tmp_path).items() if name[0] != "."}
    assert visible == earlier
    assert len(os.listdir(tmp_path)) == 2
    exec(WRITES[name], {"dg": dg, "path": path, "graph": dg.load(EDGES)})
    assert os.listdir(tmp_path) == [name.rstrip("/")], "the next write clears the dead draft"


def test_a_live_writer_s_draft_is_left_alone(tmp_path):
    with whole_file(place_of(path := f"{tmp_path}/out.csv")) as stream:
        program = "import sys, distgraph as dg; dg.mis(([1], [2])).write(sys.argv[1])"
        subprocess.run([sys.executable, "-c", program, path], timeout=120, check=True)
        stream.write(b"later")
    assert contents_of(tmp_path) == {"out.csv": b"later"}


@pytest.mark.parametrize("flags", [[], ["--raw-ids"]])
def test_ids_that_differ_only_in_apostrophes_stay_apart(cli, flags):
    written(".", "source,target\n=a,'=a\n'=a,''=a\n''=a,'b\n")
    assert cli("color", "edges.csv", "-o", "out.csv", *flags).status == 0
    ids = pd.read_csv("out.csv")["vertex"].tolist()
    assert ids == (["''=a", "'=a", "'b", "=a"] if flags else ["'''=a", "''=a", "'b", "'=a"])
    assert cli("verify", "edges.csv", "out.csv").status == 0
    pd.read_csv("out.csv").assign(color=0).to_csv("out.csv", index=False)
    assert cli("verify", "edges.csv", "out.csv").status == 1

"""No file that may hold data is passed over without a word."""

import os
import tarfile

import pytest

import distgraph as dg
from tests.contents import edges_of, written


def folder_of(tmp_path, *names):
    """Return a folder in which the file at position n holds an edge from n."""
    for number, name in enumerate(names):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        written(tmp_path / "in", f"{number},100\n", name)
    return tmp_path / "in"


def files_read(data):
    return [source for source, _ in edges_of(dg.load(data))]


def test_tables_are_read_whatever_their_names(tmp_path):
    folder = folder_of(tmp_path, "a.csv", "rel.csv", "licenses.csv", "meta.tsv", "out.csv")
    assert files_read(folder) == [0, 1, 2, 3, 4]


def test_what_tools_leave_beside_data_is_skipped_quietly(tmp_path):
    names = "out.g", "meta.g", "ent.g.name", "README.g", "LICENSE", "_SUCCESS", ".out.g.crc"
    assert files_read(folder_of(tmp_path, *names)) == [0]


@pytest.mark.parametrize("name", ["_old.csv", ".more.csv", "_tmp/b.csv"])
@pytest.mark.parametrize("form", ["folder", "URL", "archive"])
def test_any_other_hidden_file_is_named(tmp_path, name, form):
    data = folder = folder_of(tmp_path, "a.csv", name)
    if form == "URL":
        data = folder.as_uri()
    elif form == "archive":
        with tarfile.open(data := tmp_path / "in.tar", "w") as archive:
            archive.add(folder, "in")
    with pytest.warns(dg.DistgraphWarning, match=f"passed over 1 file .*{name}"):
        assert files_read(data) == [0]
    assert files_read(folder / name) == [1]


def test_a_broken_link_in_a_folder_is_an_error(tmp_path):
    os.symlink("gone.csv", (folder := folder_of(tmp_path, "a.csv")) / "b.csv")
    with pytest.raises(dg.InputError, match=r"b\.csv cannot be read"):
        dg.load(folder)

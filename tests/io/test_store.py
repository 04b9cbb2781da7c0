"""The store opens whole on any workers, and a cut or damaged one is refused."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import distgraph as dg
from distgraph.io.places._names import place_of
from distgraph.io.store._manifest import read_manifest
from tests.cases import assert_greedy, make_case
from tests.contents import contents_of, edges_of, read
from tests.rigging import settings_of, workers_of

FIXTURES = Path(__file__).parents[1] / "stores"
MATRIX, _, PLAIN = make_case("hubs", "tied", 80, seed=0)
GRAPHS = {
    "matrix": (MATRIX, {}),
    "unweighted": (MATRIX, {"weight": False}),
    "rectangular": (MATRIX.tocsr()[:30], {}),
    "int32": ((MATRIX.row.astype(np.int32) - 9, MATRIX.col.astype(np.int32), MATRIX.data), {}),
    "uint64": (tuple(2**63 + ends.astype(np.uint64) for ends in (MATRIX.row, MATRIX.col)), {}),
    "text": (
        tuple(np.char.add("é", ends.astype(str)) for ends in (MATRIX.row, MATRIX.col)),
        {"bipartite": True},
    ),
    "empty": (([], []), {}),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_saved_and_opened_on_any_workers(tmp_path, name):
    data, keywords = GRAPHS[name]
    original, stores = dg.load(data, **keywords), []
    small = {
        "io.store._write._PAGE_BYTES": 64,
        "io.store._write._PIECE": 50,
        "io.store._manifest.CHECKED_BYTES": 128,
    }
    with settings_of(small):
        for workers, blocks in ((1, 1), (3, 7), (5, 2)):
            with workers_of(workers):
                dg.load(data, blocks=blocks, **keywords).save(tmp_path / "graph.dg")
                opened = dg.load(tmp_path / "graph.dg", blocks=blocks)
            stores.append(contents_of(tmp_path))
            assert (opened.ids.dtype, opened.bipartite) == (original.ids.dtype, original.bipartite)
            assert edges_of(opened) == edges_of(original)
            for solve in (dg.color, dg.match):
                assert solve(opened).to_frame().equals(solve(original).to_frame())
    assert stores[0] == stores[1] == stores[2]


def test_saved_from_and_opened_on_a_device(tmp_path, device):
    dg.load(MATRIX, blocks=3, device=device).save(tmp_path / "graph.dg")
    assert_greedy(dg.load(tmp_path / "graph.dg", blocks=2, device=device), PLAIN, ["degree"])


def is_mapped(array):
    while not isinstance(array, np.memmap) and isinstance(array.base, np.ndarray):
        array = array.base
    return isinstance(array, np.memmap)


@pytest.mark.parametrize("blocks", [1, 3])
def test_a_store_larger_than_memory_stays_on_the_disk(tmp_path, blocks):
    dense = np.random.default_rng(0).random((200, 200))
    dense += dense.T
    dg.load(dense).save(tmp_path / "graph.dg")
    expected = dg.match(dense).mate
    for memory in (None, 50_000):
        graph = dg.load(tmp_path / "graph.dg", blocks=blocks, device="cpu", memory=memory)
        for weights in (block.weights for block in graph._held.shard.get().blocks):
            assert weights.file.name.endswith("weights.bin") if memory else is_mapped(weights)
        assert np.array_equal(dg.match(graph).mate, expected)


def test_version_1_still_opens():
    graph = dg.load(FIXTURES / "version-1-text.dg")
    assert graph.ids.tolist() == ["alone", "ann", "bo", "zoë"]
    assert edges_of(graph) == {("ann", "bo"): 2.5, ("bo", "zoë"): -1.0}
    graph = dg.load(FIXTURES / "version-1-integers.dg")
    assert (graph.ids.dtype, graph.bipartite, edges_of(graph)) == (
        np.int32,
        True,
        {(-4, 7): 1, (7, 7): 1},
    )
    graph = dg.load(FIXTURES / "version-1-matrix.dg")
    assert (graph.ids.tolist(), edges_of(graph)) == ([1, 2, 3], {(1, 3): 0.5})


def test_version_2_still_opens():
    graph = dg.load(FIXTURES / "version-2-coarse.dg")
    assert (graph.masses.tolist(), edges_of(graph)) == ([2, 1, 1], {(0, 1): 3.0, (1, 2): 2.0})
    graph = dg.load(FIXTURES / "version-2-tagged.dg")
    assert (graph.bipartite, edges_of(graph)) == (True, {("ann", "zoë"): 2.5, ("bo", "zoë"): -1.0})


@pytest.mark.parametrize(("workers", "blocks"), [(1, 1), (3, 5)])
def test_a_store_keeps_the_masses(tmp_path, device, workers, blocks):
    graph = dg.load(MATRIX)
    coarse = graph.contract(dg.mis(graph, assign=True))
    with workers_of(workers if device == "cpu" else 1):
        coarse.save(tmp_path / "one.dg")
        dg.load(tmp_path / "one.dg", blocks=blocks, device=device).save(tmp_path / "other.dg")
        opened = dg.load(tmp_path / "other.dg", blocks=blocks, device=device)
    assert opened.masses.tolist() == coarse.masses.tolist()
    even, plain = (dg.match(coarse, normalize=flag) for flag in (True, False))
    found = dg.match(opened, normalize=True)
    assert found.mate.tolist() == even.mate.tolist() != plain.mate.tolist()
    assert found.upper_bound == even.upper_bound


def test_a_store_with_an_array_of_a_later_release_is_refused(tmp_path):
    store = shutil.copytree(FIXTURES / "version-2-coarse.dg", tmp_path / "graph.dg")
    manifest = read_manifest(place_of(str(store)))
    (store / "distgraph.json").write_bytes(replace(manifest, vertex_arrays=["novel"]).encoded())
    with pytest.raises(dg.InputError, match="upgrade distgraph"):
        dg.load(store)


@pytest.mark.parametrize(
    "file", sorted(path.name for path in (FIXTURES / "version-1-text.dg").iterdir())
)
@pytest.mark.parametrize("harm", ["missing", "cut", "flipped"])
def test_damage_is_refused(tmp_path, file, harm):
    store = shutil.copytree(FIXTURES / "version-1-text.dg", tmp_path / "graph.dg")
    content = bytearray((store / file).read_bytes())
    content[len(content) // 2] ^= 1
    if harm == "missing":
        (store / file).unlink()
    else:
        (store / file).write_bytes(content[:-1] if harm == "cut" else content)
    with workers_of(2), pytest.raises(dg.InputError, match="damaged or cut short"):
        dg.load(store)


def test_a_later_version_is_refused(tmp_path):
    (tmp_path / "distgraph.json").write_text(json.dumps({"version": 3}))
    with pytest.raises(dg.InputError, match=r"version 3.*upgrade"):
        dg.load(tmp_path)


def test_nothing_is_lost_silently(tmp_path):
    with pytest.raises(dg.InputError, match="line 1: the weight"):
        read(tmp_path, "1,2,nan\n").save(tmp_path / "graph.dg")
    with pytest.raises(dg.InputError, match="holds other data"):
        dg.load(MATRIX).save(tmp_path)
    with pytest.raises(dg.InputError, match="pass reading options to convert"):
        dg.load(FIXTURES / "version-1-text.dg", min_weight=0)
    with pytest.warns(dg.DistgraphWarning, match="negative weight"):
        dg.match(FIXTURES / "version-1-text.dg")

"""Input is read as it was meant: by its library, by the program that saved it, or by an option."""

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse

import distgraph as dg
from tests.contents import edges_of, written
from tests.io.test_refusals import as_input, short, unweighted, workers  # noqa: F401
from tests.rigging import settings_of

INF = np.inf
PAIRS = unweighted((10, 20), (20, 30))


def rows_of(result):
    return result.to_frame().values.tolist()


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("from,to / 10,20 / from,to / 20,30", PAIRS),
        ("u,v / 10,20 / \ufeffu,v / 20,30", PAIRS),
        ("from,to,weight / a,b,2 / from,to,weight / from,to,3", {("a", "b"): 2, ("from", "to"): 3}),
        ('"V1" "V2" / "1" 10 20 / "2" 20 30', PAIRS),
        ('"from"\t"to" / "x"\t10\t20 / "y"\t20\t30', PAIRS),
        ("from to / 1 10 20 / 2 20 30", PAIRS),
        ('"","p","q" / "1",10,20 / "2",20,30', PAIRS),
        ("oak,elm / elm,ash", unweighted(("elm", "oak"), ("ash", "elm"))),
        ("doc17,doc4 / doc5,doc81", unweighted(("doc17", "doc4"), ("doc5", "doc81"))),
        ("from,to / a,b / #checked / b,c", unweighted("ab", "bc")),
        ("1,2 / #3,4 / 2,3", unweighted((1, 2), (2, 3))),
        ("from,to / 1,x / 2,x / 3,x", unweighted("1x", "2x", "3x")),
    ],
    ids=short,
)
def test_a_text_table_needs_no_option(tmp_path, text, edges):
    assert edges_of(dg.load(as_input(tmp_path, text))) == edges


def test_a_part_that_holds_only_the_header(tmp_path):
    written(tmp_path, "left,right\n", "part-0.csv")
    written(tmp_path, "left,right\n10,20\n20,30\n", "part-1.csv")
    assert edges_of(dg.load(tmp_path)) == PAIRS


@pytest.mark.parametrize(
    "table",
    [
        "language,id / en,a / fr,d",
        "language,node / en,a / fr,d",
        '"","doc" / "1","a" / "2","d"',
        '"doc" "rate" / "1" "a" 0.5 / "2" "d" 0.7',
        '"x" / "1" "a" / "2" "d"',
        ",rate / a,0.5 / d,0.7",
        "a / d",
        "id / a / id / d",
        pd.DataFrame({"id": ["a", "d"], "year": [1990, 1991]}).set_index("id"),
    ],
    ids=short,
)
def test_the_ids_of_a_table_of_vertices_are_found(tmp_path, table):
    graph = dg.load((["a", "b"], ["b", "c"]), vertices=as_input(tmp_path, table))
    assert graph.ids.tolist() == [*"abcd"]


def test_the_zeros_of_blocks_are_padding_and_those_of_diagonals_are_edges(tmp_path):
    blocks = scipy.sparse.bsr_array(np.eye(4, k=2), blocksize=(2, 2))
    bands = scipy.sparse.diags_array([[0.0, 2.0]], offsets=[1])
    for matrix, edges in ((blocks, {(0, 2): 1, (1, 3): 1}), (bands, {(0, 1): 0, (1, 2): 2})):
        scipy.sparse.save_npz(tmp_path / "a.npz", matrix)
        assert edges_of(dg.load(matrix)) == edges_of(dg.load(tmp_path / "a.npz")) == edges
    assert blocks.nnz == 4


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_threshold_is_compared_at_its_column_s_precision(tmp_path, device, dtype):
    weights = np.array([0.1, 0.9, 0.5, 0.95, 0.05], dtype)
    columns = np.arange(5), np.arange(5) + 1, weights
    pq.write_table(pa.table(columns, ["from", "to", "score"]), tmp_path / "e.parquet")
    for data in (columns, np.diag(weights, 1), tmp_path / "e.parquet"):
        assert dg.load(data, min_weight=0.1, max_weight=0.9, device=device).n_edges == 3


def test_costs(tmp_path, device):
    matrix = np.array([[0, 7.5, INF], [6, 0, 8]])
    scipy.io.mmwrite(tmp_path / "a.mtx", matrix)
    expected = {(0, 0): 0, (0, 1): 7.5, (1, 0): 6, (1, 1): 0, (1, 2): 8}
    for data in (matrix, np.ma.masked_invalid(matrix)):
        assert edges_of(dg.load(data, costs=True, device=device)) == expected
    assert dg.match(tmp_path / "a.mtx", minimize=True).weight == 0
    table = as_input(tmp_path, "from,to,score,distance / 1,2,0,9 / 2,1,0,4 / 2,3,0,inf")
    assert edges_of(dg.load(table, costs=True, device=device)) == {(1, 2): 4}
    assert dg.match(nx.Graph([(0, 1, {"cost": 3, "weight": 9})]), minimize=True).weight == 3


@pytest.mark.parametrize(
    ("data", "minimize", "weight"),
    [
        (np.array([[0, 1.0, 0], [0, 0, 3], [0, 0, 0]]), False, 3),
        (np.array([[0, 0.3], [0.1 + 0.2, 0]]), False, 0.1 + 0.2),
        (np.array([[0, 2.0], [2, 0]]), True, 2),
        (np.ma.masked_equal([[9, 2.0], [2, 9]], 9), True, 2),
        ([(1, 2, 4.0), (2, 1, 4.0)], True, 4),
        (scipy.sparse.csr_array([[0, 2.0, 0], [1, 0, 5], [0, 0, 0]]), False, 5),
        ("id_1,id_2,score,year / 1,2,3,1999 / 2,3,4,1999", False, 4),
        ("1 2 7 1289241911", False, 7),
    ],
    ids=short,
)
def test_a_matching_is_not_refused_without_cause(tmp_path, device, data, minimize, weight):
    graph = dg.load(as_input(tmp_path, data), device=device)
    assert dg.match(graph, minimize=minimize).weight == weight


def test_each_side_keeps_the_type_of_its_ids(tmp_path):
    docs = pd.DataFrame({"id": np.array([2, 10, 33], np.int32), "rate": [1, 5, 0]})
    columns = np.array([2, 10], np.int32), ["x", "x"], [1.0, 2.0]
    dg.load(columns, bipartite=True, vertices=docs).save(tmp_path / "graph.dg")
    for data, keywords in ((columns, {"bipartite": True}), (tmp_path / "graph.dg", {})):
        graph = dg.load(data, vertices=docs, **keywords)
        assert graph.ids.tolist() == [2, 10, 33, "x"]
        assert rows_of(dg.match(graph)) == [[10, "x", 2]]
        chosen = dg.mis(graph, side="rows", priority="rate").to_frame()
        assert (chosen["vertex"].dtype, chosen["in_set"].tolist()) == (np.int32, [0, 1, 1])
        assert dg.color(graph).to_frame()["vertex"].tolist() == ["2", "10", "33", "x"]


def test_integers_break_ties_alike_whatever_the_other_side_is():
    docs, buckets = np.random.default_rng(0).integers(0, 200, (2, 300))
    graphs = (dg.load((docs, one), bipartite=True) for one in (buckets, buckets.astype(str)))
    one, other = (dg.mis(graph, side="rows").to_frame() for graph in graphs)
    assert one.equals(other)


@pytest.mark.parametrize("command", [["match"], ["color"], ["mis", "--side", "rows", "--assign"]])
def test_a_result_with_two_types_of_id_is_verified(cli, command):
    written(".", "doc,bucket\n2,x\n10,x\n-3,007\n")
    assert cli(*command, "edges.csv", "--bipartite", "-o", "out.csv").status == 0
    assert cli("verify", "edges.csv", "out.csv", "--bipartite", *command[1:3]).status == 0


def test_bytes_are_text_only_if_all_of_them_are():
    with settings_of({"io.tables._values.BATCH_ROWS": 1}):
        graph = dg.load(([b"a", b"b"], [b"ok", b"\xff\x00"]), bipartite=True)
    assert graph.ids.tolist() == ["a", "b", "6f6b", "ff00"]


@pytest.mark.parametrize("capacity", [1, 2])
def test_a_pair_is_written_source_first_if_no_id_is_in_both_columns(tmp_path, device, capacity):
    sources, targets = np.arange(0, 80, 2), np.arange(0, 80, 2) + np.tile([1, 101], 20)
    sources[::3], targets[::3] = targets[::3].copy(), sources[::3].copy()
    dg.load((sources, targets)).save(tmp_path / "graph.dg")
    expected = sorted([*pair, 1] for pair in zip(sources.tolist(), targets.tolist(), strict=True))
    for data in ((sources, targets), tmp_path / "graph.dg"):
        assert rows_of(dg.match(dg.load(data, device=device), capacity=capacity)) == expected
    assert rows_of(dg.match([(4, 3, 2.0), (3, 1, 1.0)])) == [[3, 4, 2]]


def test_an_id_in_several_columns(tmp_path):
    table = pd.DataFrame({"p": ["a:b", "a", "c\\"], "q": ["c", "b:c", ":"], "n": [1, 2, 2]})
    table.to_csv(tmp_path / "e.csv", index=False)
    people = table.assign(rate=[1, 2, 3])
    for data in (table, tmp_path / "e.csv"):
        keywords = {"bipartite": True, "vertices": people, "vertex_id": ["p", "q"]}
        graph = dg.load(data, source=["p", "q"], target="n", **keywords)
        assert graph.ids.tolist() == ["a:b\\:c", "a\\:b:c", "c\\\\:\\:", 1, 2]
        assert dg.mis(graph, side="rows", priority="rate").mask.tolist() == [False, True, True]


def test_text_ids():
    assert dg.load(([10], [9]), text_ids=True).ids.tolist() == ["10", "9"]


@pytest.mark.parametrize("as_text", [False, True])
def test_an_induced_subgraph(device, as_text):
    rng = np.random.default_rng(0)
    ends, listed = rng.integers(0, 60, (2, 300)), rng.choice(70, 30, replace=False)
    kept = ends[:, np.isin(ends, listed).all(axis=0)]
    ends, listed, kept = (one.astype(str) if as_text else one for one in (ends, listed, kept))
    graph = dg.load((*ends,), vertices=listed, induced=True, device=device)
    expected = dg.load((*kept,), vertices=listed)
    assert (graph.ids.tolist(), edges_of(graph)) == (expected.ids.tolist(), edges_of(expected))
    assert graph._held.summary.notes.filtered == 300 - kept.shape[1]


def test_an_induced_subgraph_of_a_numbered_graph_or_of_one_side(tmp_path):
    path = as_input(tmp_path, "p edge 4 3 / e 1 2 / e 2 3 / e 3 4")
    assert edges_of(dg.load(path, vertices=[3, 4, 1], induced=True)) == {(3, 4): 1}
    assert edges_of(dg.load(path, vertices=2, induced=True)) == {(1, 2): 1}
    graph = dg.load(([1, 2], ["x", "y"]), bipartite=True, vertices=[2], induced=True)
    assert (graph.ids.tolist(), edges_of(graph)) == ([2, "x", "y"], {(2, "y"): 1})
    with pytest.raises(dg.InputError, match="induced=True needs vertices="):
        dg.load(path, induced=True)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.graph", "3 2 10 / 1 2 / 9 1 3 / 1 2"),
        ("g.graph", "3 2 110 2 / 5 1 7 2 / 5 9 7 1 3 / 5 1 7 2"),
        ("g.col", "p edge 3 2 / n 2 9 / e 1 2 / e 2 3"),
    ],
)
def test_a_file_s_weights_of_vertices_are_the_column_weight(tmp_path, name, text):
    dg.load(path := as_input(tmp_path, text, name)).save(tmp_path / "graph.dg")
    for data in (path, tmp_path / "graph.dg"):
        chosen = dg.mis(data, value="weight")
        assert (chosen.mask.tolist(), chosen.value) == ([False, True, False], 9)


@pytest.mark.parametrize(
    "keywords",
    [
        {"bipartite": "no"},
        {"absolute": "False"},
        {"costs": 1},
        {"min_weight": 10**400},
        {"source": []},
        {"weight": [0, 1]},
        {"comments": " "},
    ],
    ids=lambda keywords: next(iter(keywords)),
)
def test_an_option_of_the_wrong_type(keywords):
    with pytest.raises(dg.InputError, match=f"{next(iter(keywords))} must be"):
        dg.load([(1, 2)], **keywords)


def test_a_result_has_each_side_in_its_own_type(tmp_path):
    graph = dg.load(([10, 9, 2], ["x", "x", "7"], [1.0, 2.0, 3.0]), bipartite=True)
    assert graph.ids.tolist() == [2, 9, 10, "7", "x"]
    assert rows_of(dg.match(graph)) == [[2, "7", 3], [9, "x", 2]]
    kept = dg.mis(graph, side="rows", assign=True, priority=pd.Series({10: 1, 9: 5, 2: 0}))
    assert kept.to_frame()[["vertex", "representative"]].values.tolist() == [
        [2, 2],
        [9, 9],
        [10, 9],
    ]
    assert dg.color(graph, side="columns").to_frame()["vertex"].tolist() == ["7", "x"]

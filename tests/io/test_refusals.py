"""Input that may be meant otherwise is refused, and following the advice gives the meant graph."""

import tarfile

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse

import distgraph as dg
from tests.contents import edges_of, written
from tests.rigging import settings_of, workers_of

INF = np.inf
ENDS = {"source": 0, "target": 1}
PATH = (["a", "b"], ["b", "c"])
DOCS = pd.DataFrame({"year": [1990, 1993, 1991, 1992], "doc": [*"abcd"]})


@pytest.fixture(autouse=True, params=[1, 3], ids=["alone", "three workers"])
def workers(request):
    small = {"io.text._chunks.CHUNK_BYTES": 64, "io.text._chunks.MIN_RANGE_BYTES": 1}
    with workers_of(request.param), settings_of(small if request.param > 1 else {}):
        yield


def as_input(folder, data, name="graph.txt"):
    """Return text, in which " / " ends a line, as a file, and anything else as it is."""
    return written(folder, data.replace(" / ", "\n") + "\n", name) if type(data) is str else data


def short(value):
    return value[:24] if isinstance(value, str) else ""


def unweighted(*pairs):
    return dict.fromkeys((tuple(pair) for pair in pairs), 1)


BANDS = "".join(f" / {doc},{band},{doc // 2 + 5}" for doc in (1, 2, 3, 4) for band in (0, 1))
BUCKETS = unweighted(*((doc, f"{band}:{doc // 2 + 5}") for doc in (1, 2, 3, 4) for band in (0, 1)))
KIN = "#FID1 IID1 FID2 IID2 KIN / F 1 F 3 0.5 / G 1 H 3 0.5"
FAMILIES = {"source": ["FID1", "IID1"], "target": ["FID2", "IID2"]}
RELATED = unweighted(("F:1", "F:3"), ("G:1", "H:3"))
SPLINK = "source_dataset_l,source_dataset_r,id_l,id_r / A,B,1,1 / A,C,2,1"
INDEXED = pd.DataFrame({"n": [1, 0], "b": [0, 0], "score": [2, 3]}, [[7, 7], [8, 9]])

AT_LOAD = [
    ("5 3 / 0 1 / 1 2 / 2 3", {}, "counts", {"header": True}, unweighted((0, 1), (1, 2), (2, 3))),
    ("3 2 / 0 1 / 1 2", {}, "counts", {"header": False}, unweighted((0, 1), (1, 2), (2, 3))),
    ("4 4 2 / 1 2 7 / 3 4 8", {}, "counts", {"header": True}, {(1, 2): 7, (3, 4): 8}),
    ("3 2 / 0 1 / 1 0 / 1 2 / 2 1", {}, "counts", {"header": True}, unweighted((0, 1), (1, 2))),
    ("3 / 2 / 0 1 / 1 2", {}, "counts", {"header": True}, unweighted((0, 1), (1, 2))),
    ("0,1,0 / 1,0,1 / 0,1,0", {}, "adjacency matrix", ENDS, {(0, 1): 1}),
    (
        "0 1 2 3 / 1 2 3 0 / 2 3 0 1 / 3 0 2 1",
        {},
        "adjacency list",
        {**ENDS, "weight": 2},
        {(0, 1): 2, (1, 2): 3, (2, 3): 0, (0, 3): 2},
    ),
    ("vertex,color / 1,2", {}, "a result of distgraph", ENDS, unweighted((1, 2))),
    (
        "pair,doc_a,doc_b / 1,2,3",
        {},
        "more alike",
        {"source": "doc_a", "target": "doc_b"},
        unweighted((2, 3)),
    ),
    ("rank,user,friend / 1,a,b", {}, "more alike", {"source": 1, "target": 2}, unweighted("ab")),
    ("student,exam / S1,E1", {}, "header or data", {"header": True}, unweighted(("E1", "S1"))),
    (
        "ann,bo / cy,di",
        {},
        "header or data",
        {"header": False},
        unweighted(("ann", "bo"), ("cy", "di")),
    ),
    ("id1,id2 / id5,id7", {}, "header or data", {"header": True}, unweighted(("id5", "id7"))),
    (
        "V1 V2 / 2 10 20 / 5 20 30",
        {},
        "R's header",
        {"header": True},
        unweighted((10, 20), (20, 30)),
    ),
    ("My graph / 1 2 7 / 2 3 8", {}, "a title", {"header": False}, {(1, 2): 7, (2, 3): 8}),
    (
        "a;x,b / c;x,b",
        {"header": False},
        "separator=",
        {"separator": ","},
        unweighted(("a;x", "b"), ("b", "c;x")),
    ),
    (
        "from,to / #a,b / b,c",
        {},
        "line 2 could be a comment",
        {"comments": ""},
        unweighted(("#a", "b"), "bc"),
    ),
    ("from,to / #a,b / b,c", {}, "line 2 could be a comment", {"comments": "#%"}, unweighted("bc")),
    (
        "#a,b / b,c / c,b",
        {},
        "line 1 could be a comment",
        {"comments": "%"},
        unweighted(("#a", "b"), "bc"),
    ),
    (
        "#a,#b / #b,#c",
        {},
        "line 1 could be a comment",
        {"comments": ""},
        unweighted(("#a", "#b"), ("#b", "#c")),
    ),
    (
        "1,2 / 3,NULL",
        {},
        "'NULL' stands among",
        {"text_ids": True},
        unweighted("12", ("3", "NULL")),
    ),
    ("1,2 / 3,1e+05", {}, r"'1e\+05' stands", {"text_ids": True}, unweighted("12", ("1e+05", "3"))),
    (
        "1,2 / 2,3 / Total,5",
        {},
        "'Total' stands",
        {"text_ids": True},
        unweighted("12", "23", ("5", "Total")),
    ),
    (
        f"doc,band,hash{BANDS}",
        {"bipartite": True},
        r"target=\['band', 'hash'\]",
        {"source": "doc", "target": ["band", "hash"]},
        BUCKETS,
    ),
    (
        f"doc,part,code{BANDS}",
        {"bipartite": True},
        r"target=\['part', 'code'\]",
        {"source": "doc", "target": ["part", "code"]},
        BUCKETS,
    ),
    (KIN, {"weight": False}, r"source=\['FID1', 'IID1'\]", FAMILIES, RELATED),
    (KIN, {"source": "IID1", "target": "IID2", "weight": False}, "FID2", FAMILIES, RELATED),
    (
        "FID ID1 ID2 / F 1 3 / G 1 3",
        {"source": 1, "target": 2},
        "FID",
        {"source": ["FID", "ID1"], "target": ["FID", "ID2"]},
        unweighted(("F:1", "F:3"), ("G:1", "G:3")),
    ),
    (
        SPLINK,
        {"source": "id_l", "target": "id_r", "bipartite": True},
        "source_dataset",
        {"source": [0, 2], "target": [1, 3]},
        unweighted(("A:1", "B:1"), ("A:2", "C:1")),
    ),
    (
        "a,b,jaccard / 1,2,0.9 / 2,3,0.1",
        {"min_weight": 0.5},
        "'jaccard' are unused",
        {"weight": "jaccard"},
        {(1, 2): 0.9},
    ),
    (
        "#ID1 ID2 NSNP KIN / a b 900 0.05 / b c 900 0.2",
        {"min_weight": 0.1},
        "'KIN'",
        {"weight": "kin"},
        {("b", "c"): 0.2},
    ),
    (
        "from,to,ok / 1,2,yes",
        {"min_weight": 0.5},
        "a threshold needs weights",
        {"min_weight": None},
        unweighted((1, 2)),
    ),
    (
        np.array([[0, 1, 2, 3], [1, 0, 0, 0]]),
        {},
        r"tuple\(array\)",
        {"bipartite": True},
        {(0, 1): 1, (0, 2): 2, (0, 3): 3, (1, 0): 1},
    ),
    ([[1, 2, 3, 0]], {}, "matrix as a NumPy array", ENDS, {(1, 2): 3}),
    (
        INDEXED,
        {},
        "'level_0', 'level_1'",
        {"source": "level_0", "target": "level_1"},
        {(7, 8): 2, (7, 9): 3},
    ),
]


@pytest.mark.parametrize(("data", "given", "message", "advice", "edges"), AT_LOAD, ids=short)
def test_a_doubt_about_the_graph(tmp_path, data, given, message, advice, edges):
    data = as_input(tmp_path, data)
    with pytest.raises(dg.InputError, match=message):
        dg.load(data, **given)
    assert edges_of(dg.load(data, **{**given, **advice})) == edges


SQUARE = np.array([[0, 2.0, 0], [1, 0, 5], [0, 0, 0]])
COSTS, TWO = {"costs": True}, {"bipartite": True}
AT_MATCH = [
    ("from,to,p / 1,2,0.5 / 2,3,0.75", False, "'p' are unused", {"weight": "p"}, 0.75),
    ("from,to,year / 1,2,1999", False, "'year' are unused", {"weight": False}, 1),
    ("1 2 1999 0.5", False, "column 3 are unused", {"weight": 3}, 0.5),
    ("a b {'score': 0.5}", False, "'score' is unused", {"weight": "score"}, 0.5),
    (nx.Graph([(0, 1, {"score": 0.5})]), False, "'score' is unused", {"weight": "score"}, 0.5),
    ("id_l,id_r,score / 1,2,3 / 2,3,4", False, "share ids", TWO, 7),
    ("case,control,score / 1,2,3 / 2,3,4", False, "share ids", {"bipartite": False}, 4),
    ("1,1 / 2,2 / 3,4", False, "2 of 3 rows are loops", TWO, 3),
    (SQUARE, False, "neither symmetric nor triangular", TWO, 7),
    (SQUARE, False, "neither symmetric nor triangular", {"bipartite": False}, 5),
    (scipy.sparse.csr_array(np.roll(np.eye(3), 1, 1)), True, "neither symmetric", TWO, 3),
    ("1,2,-3 / 2,3,-4", False, "has no other.*absolute=True", {"absolute": True}, 4),
    ([("a", "b", 1), ("b", "a", 9), ("b", "c", 5)], True, "dearest.*costs=True", COSTS, 1),
    ([("a", "b", 1), ("a", "b", 9), ("b", "c", 5)], True, "duplicates=", {"duplicates": "max"}, 5),
    ("from,to,score,cost / 1,2,3,4", True, "'cost' are unused", {"weight": "cost"}, 4),
    (np.array([[0, 7.5, 9], [6, 0, 8]]), True, "has zeros.*costs=True", COSTS, 0),
    (np.array([[INF, 2.5, 9], [6, INF, 8]]), True, "means no edge.*costs=True", COSTS, 8.5),
]


@pytest.mark.parametrize(("data", "minimize", "message", "advice", "weight"), AT_MATCH, ids=short)
def test_a_doubt_that_only_a_matching_raises(tmp_path, data, minimize, message, advice, weight):
    graph = dg.load(data := as_input(tmp_path, data))
    dg.verify(graph, dg.color(graph))
    with pytest.raises(dg.InputError, match=message):
        dg.match(graph, minimize=minimize)
    assert dg.match(dg.load(data, **advice), minimize=minimize).weight == weight


@pytest.mark.parametrize(
    ("text", "message", "advice", "weight"),
    [
        ("from,to,p / 1,2,0.5", "'p' are unused.*convert the input again", {"weight": False}, 1),
        ("id_l,id_r,score / 1,2,3 / 2,3,4", "share ids", {"bipartite": False}, 4),
    ],
)
def test_a_store_keeps_its_doubts(tmp_path, text, message, advice, weight):
    dg.load(as_input(tmp_path, text)).save(tmp_path / "one.dg")
    dg.load(tmp_path / "one.dg").save(store := tmp_path / "other.dg")
    with pytest.raises(dg.InputError, match=message) as caught:
        dg.match(store)
    assert str(caught.value).count("convert the input") == 1
    assert dg.match(dg.load(store, **advice)).weight == weight


def test_costs_are_not_maximised(tmp_path):
    dg.load([(1, 2, 3), (2, 3, 4)], costs=True).save(store := tmp_path / "graph.dg")
    with pytest.raises(dg.InputError, match="needs minimize=True"):
        dg.match(store)
    assert dg.match(store, minimize=True).weight == 3


@pytest.mark.parametrize(
    ("table", "message", "advice"),
    [
        ("kind,doc,n / x,a,1 / y,d,2", "'kind', which has no end of an edge", {"vertex_id": "doc"}),
        ("F a 0 1 / F d 0 3", "column 0, which has no end|no edge has", {"vertex_id": 1}),
        ("group_id,doc_id / 1,a / 2,d", "'group_id', which has no end", {"vertex_id": "doc_id"}),
        ("doc / a / d", "no edge has 'doc'.*vertex_id='doc'", {"vertex_id": "doc"}),
        ("d / a", "header or data", {"header": False}),
        ("id / a / d / #tea", "line 4 could be a comment", {"comments": "#"}),
        (DOCS, "'year', which has no end", {"vertex_id": "doc"}),
        (DOCS.set_index("doc").rename_axis(None), "index", {"vertex_id": "level_0"}),
    ],
    ids=short,
)
def test_a_doubt_about_a_table_of_vertices(tmp_path, table, message, advice):
    edges, table = as_input(tmp_path, "a,b / b,c"), as_input(tmp_path, table, "docs.txt")
    with pytest.raises(dg.InputError, match=message):
        dg.load(edges, vertices=table)
    assert dg.load(edges, vertices=table, **advice).ids.tolist() == [*"abcd"]


def test_row_numbers_beside_integers_could_be_the_ids(tmp_path):
    table = as_input(tmp_path, ",doc / 0,1 / 1,7")
    with pytest.raises(dg.InputError, match="unnamed first column, or in 'doc'"):
        dg.load(([1], [2]), vertices=table)
    found = [dg.load(([1], [2]), vertices=table, vertex_id=one).ids.tolist() for one in ("doc", 0)]
    assert found == [[1, 2, 7], [0, 1, 2]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("_delta_log/0.json", "{}", "holds a Delta table"),
        ("nodes.csv", "id,age\n1,31\n", "have different columns; name the files"),
        ("rel.txt", "3,4\n", "could be data or a note; name the files"),
    ],
)
def test_a_folder_with_a_file_that_may_not_belong(tmp_path, name, content, message):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    edges, _ = written(tmp_path, "source,target\n1,2\n"), written(tmp_path, content, name)
    with pytest.raises(dg.InputError, match=message):
        dg.load(tmp_path)
    assert edges_of(dg.load([edges])) == {(1, 2): 1}


def test_an_archive_with_a_second_table(tmp_path):
    with tarfile.open(path := tmp_path / "in.tar", "w") as archive:
        for name in ("a.edges", "b.csv"):
            archive.add(written(tmp_path, "1 2\n", name), name)
    with pytest.raises(dg.InputError, match="unpack it and name the file"):
        dg.load(path)
    assert dg.load(tmp_path / "a.edges").n_edges == 1


def test_files_with_and_without_weights(tmp_path):
    files = [written(tmp_path, "1,2,5\n", "a.csv"), written(tmp_path, "3,4\n", "b.csv")]
    with pytest.raises(dg.InputError, match=r"b\.csv have none.*weight=False"):
        dg.match(files)
    assert dg.match(dg.load(files, weight=False)).weight == 2


@pytest.mark.parametrize("make", [lambda rows: pa.Table.from_pylist(rows).to_reader(), iter])
def test_a_stream_that_is_used_up(make):
    stream = make(rows := [{"source": 1, "target": 2}])
    assert dg.load(stream).n_edges == 1
    with pytest.raises(dg.InputError, match="read before"):
        dg.load(stream)
    assert dg.load(rows).n_edges == 1


def test_a_networkx_graph_has_two_sides_only_by_its_attribute():
    graph = nx.Graph([("x", 1), (2, "x")])
    with pytest.raises(dg.InputError, match="attribute 'bipartite'"):
        dg.load(graph, bipartite=True)
    nx.set_node_attributes(graph, {1: 0, 2: 0, "x": 1}, "bipartite")
    assert dg.match(graph, capacity=(1, 2)).to_frame().values.tolist() == [[1, "x", 1], [2, "x", 1]]

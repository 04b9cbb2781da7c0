"""What a file says of itself is believed, and what cannot be read names the cause."""

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import distgraph as dg
from tests.contents import edges_of, read, written
from tests.rigging import settings_of, workers_of


@pytest.fixture(autouse=True, params=[1, 3], ids=["alone", "three workers"])
def workers(request):
    small = {"io.text._chunks.CHUNK_BYTES": 64, "io.text._chunks.MIN_RANGE_BYTES": 1}
    with workers_of(request.param), settings_of(small if request.param > 1 else {}):
        yield


def lines(text):
    return text.replace(" / ", "\n") + "\n"


def short(value):
    return value[:24] if isinstance(value, str) else ""


@pytest.mark.parametrize(
    ("text", "keywords", "edges"),
    [
        ("#ID1 ID2 NSNP SCORE / a b 900 0.5", {"weight": "score"}, {("a", "b"): 0.5}),
        ("# u v time weight / 1 2 900 0.5", {}, {(1, 2): 0.5}),
        ("# the weight of edges / 1 2 900 0.5", {}, {(1, 2): 900}),
        ("#node1,node2 / a,b", {}, {("a", "b"): 1}),
        (":END_ID,since:int,weight:float,who:START_ID,:TYPE / 1,9,0.5,2,X", {}, {(1, 2): 0.5}),
        ("c a toy / p ds 5 2 / 1 2 / 2 3", {}, {(1, 2): 1, (2, 3): 1}),
        ("p ocr 2 1 2 1 / 1 / 3 / 2 / 1 3 / 2 3", {}, {(1, 3): 1, (2, 3): 1}),
        ("p q 1 2 / q r 3 4", {}, {("p", "q"): 1, ("q", "r"): 3}),
        ("1 2 1.5D+00 / 2 3 0.25-100", {}, {(1, 2): 1.5, (2, 3): 0.25e-100}),
        ("3 2 / 0 1 7 / 1 2 8", {"header": True}, {(0, 1): 7, (1, 2): 8}),
        ("3 2 / 0 1 / 1 2", {"header": False}, {(2, 3): 1, (0, 1): 1, (1, 2): 1}),
        ("a;x,b / c;x,d", {"separator": ",", "header": False}, {("a;x", "b"): 1, ("c;x", "d"): 1}),
        ("1:2:3", {"separator": ":"}, {(1, 2): 3}),
        ("1 2\t3", {"separator": "tab"}, {("1 2", "3"): 1}),
        ("1;2;1,250", {"decimal": ","}, {(1, 2): 1.25}),
        ("from,to / NA,ZA / 007,7", {}, {("NA", "ZA"): 1, ("007", "7"): 1}),
        ("4 2 / 0 1 / 1 2 / 2 3", {}, {(2, 4): 1, (0, 1): 1, (1, 2): 1, (2, 3): 1}),
        ("0,1,0 / 1,0,1 / 0,1,0", {"source": 0, "target": 1}, {(0, 1): 1}),
    ],
    ids=short,
)
def test_statements_and_options_settle_the_reading(tmp_path, text, keywords, edges):
    assert edges_of(read(tmp_path, lines(text), "graph.txt", **keywords)) == edges


@pytest.mark.parametrize(
    "text", ["% bip unweighted / % 2 1 2 / 1 1 / 1 2", ":START_ID(User),:END_ID(Film) / 1,1 / 1,2"]
)
def test_a_file_says_that_it_is_bipartite(tmp_path, text):
    graph = read(tmp_path, lines(text))
    assert (graph.bipartite, graph.ids.tolist(), graph.n_edges) == (True, [1, 1, 2], 2)


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
def test_what_networkx_writes(tmp_path, delimiter):
    graph, path = nx.path_graph(40), tmp_path / "graph.edgelist"
    graph.edges[0, 1].update(note="a, b", cost=np.float64(7), weight=2.5)
    graph.edges[38, 39].update(weight=3)
    nx.write_edgelist(graph, path, delimiter=delimiter)
    for weight in (None, "cost", False):
        assert edges_of(dg.load(path, weight=weight)) == edges_of(dg.load(graph, weight=weight))
    with pytest.raises(dg.InputError, match="no edge has the attribute 'wieght'"):
        dg.load(path, weight="wieght")


@pytest.mark.parametrize(
    ("text", "keywords", "message"),
    [
        ("3 / 0 1 / 1 2", {}, "looks like counts"),
        ("a b c d / b c d / c d / d", {}, "adjacency list"),
        (",a,b,c,d / a,0,1,2,3 / b,3,0,4,1 / c,5,6,0,1 / d,1,1,1,0", {}, "adjacency matrix"),
        ("a b c / a 0 1 2 / b 3 0 4 / c 5 6 0", {}, "adjacency matrix"),
        ("1;2;1,5", {"decimal": "."}, "'1,5' is not a finite number"),
        ("1;2;1.500", {"decimal": ","}, "Digit grouping is not read"),
        ("p hs 3 1 / 1 2 3", {}, "line 2: expected two vertex numbers"),
        ("a b {} / b c d {}", {}, "line 2: expected two ids and a dict"),
    ],
    ids=short,
)
def test_what_cannot_be_read_names_the_likely_cause(tmp_path, text, keywords, message):
    with pytest.raises(dg.InputError, match=message):
        dg.match(read(tmp_path, lines(text), **keywords))


@pytest.mark.parametrize(
    ("late", "outcome"),
    [
        ({300: "0,5", 590: "1,250"}, 599.75),
        ({300: "1,250", 590: "0,5"}, 599.75),
        ({300: "1.250", 590: "0,5"}, "line 301: the mark in the weight '1.250'"),
        ({590: "1,250"}, "line 591: the mark in the weight '1,250'"),
    ],
    ids=str,
)
def test_the_decimal_mark_is_settled_for_the_whole_file(tmp_path, late, outcome):
    rows = "".join(f"{2 * at};{2 * at + 1};{late.get(at, 1)}\n" for at in range(600))
    if isinstance(outcome, str):
        with pytest.raises(dg.InputError, match=outcome):
            dg.match(read(tmp_path, rows))
    else:
        assert dg.match(read(tmp_path, rows)).weight == outcome


def test_a_late_quoted_line_break_in_a_table_of_vertices(tmp_path):
    plain = "".join(f"d{at},1,x\n" for at in range(300))
    text = "id,quality,text\n" + plain + 'b,"9,5","' + "p,q,r,s\n" * 900 + '"\na,1,x\nc,2,y\n'
    graph = dg.load((["a", "b"], ["b", "c"]), vertices=written(tmp_path, text))
    assert dg.mis(graph, priority="quality").mask[:3].tolist() == [False, True, False]


@pytest.mark.parametrize("form", ["parquet", "csv"])
@pytest.mark.parametrize("keys", [["source"], ["source", "day"], ["day"], ["target", "weight"]])
def test_a_partitioned_folder_has_its_keys_as_columns(tmp_path, form, keys):
    table = pa.table(
        {"source": ["a b", "c/d"], "target": [*"ef"], "weight": [7, 8], "day": [*"xy"]}
    )
    ds.write_dataset(table, tmp_path, format=form, partitioning=keys, partitioning_flavor="hive")
    header = {"header": True} if form == "csv" else {}
    assert edges_of(dg.load(tmp_path, **header)) == {("a b", "e"): 7, ("c/d", "f"): 8}

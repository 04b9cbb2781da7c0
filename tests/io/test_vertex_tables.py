"""Which column holds a vertex's id, each side's vertices, and the values that go with them."""

import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse

import distgraph as dg
from tests.contents import written
from tests.rigging import workers_of

PATH = (["a", "b"], ["b", "c"])
DOCS = pd.DataFrame({"year": [1990, 1993, 1991, 1992], "id": [*"abcd"]})


@pytest.fixture(autouse=True, params=[1, 3], ids=["alone", "three workers"])
def workers(request):
    with workers_of(request.param):
        yield


def table_in(folder, table):
    return written(folder, table.replace(" / ", "\n"), "docs.txt") if type(table) is str else table


def kept(result):
    frame = result.to_frame()
    return frame["vertex"][frame["in_set"] == 1].tolist()


@pytest.mark.parametrize(
    ("table", "keywords", "priority"),
    [
        ("#IID\trate / a\t1 / b\t3 / c\t2 / d\t0", {}, "rate"),
        ("#IID rate / a 1 / b 3 / c 2 / d 0", {}, "rate"),
        ("# sample,rate / a,1 / b,3 / c,2 / d,0", {}, "rate"),
        (",id,rate / 0,a,1 / 1,b,3 / 2,c,2 / 3,d,0", {}, "rate"),
        ("rate:int,who:ID(User) / 1,a / 3,b / 2,c / 0,d", {}, "rate"),
        ("F a 0 1 / F b 0 3 / F c 0 2 / G d 0 0", {"vertex_id": 1}, "3"),
        ("kind,doc,ok / x,a,no / x,b,YES / y,c,no / y,d,no", {"vertex_id": "doc"}, "ok"),
        ("doc,case / a,False / b,True / c,False / d,False", {}, "case"),
        (
            "doc,on / a,2021-12-30 / b,2021-12-31T01:00+02:00 / c,1066-10-14 / d,2020/06/01",
            {},
            "on",
        ),
        (DOCS, {"vertex_id": "ID"}, "year"),
        (DOCS.set_index("id"), {"vertex_id": "id"}, "year"),
        (DOCS.to_dict("records"), {"vertex_id": 1}, "year"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_the_id_and_its_priority_are_found(tmp_path, table, keywords, priority):
    graph = dg.load(PATH, vertices=table_in(tmp_path, table), **keywords)
    assert kept(dg.mis(graph, priority=priority)) == ["b", "d"]


def test_the_separator_of_the_edges_yields_to_a_header(tmp_path):
    edges, docs = written(tmp_path, "1;2\n"), table_in(tmp_path, "id,rate / 3,1")
    assert dg.load(edges, separator=";", vertices=docs).ids.tolist() == [1, 2, 3]


def test_each_side_has_its_own_vertices_and_priorities():
    rows = pd.DataFrame({"rate": [1, 5, 0], "doc": [1, 2, 7]})
    columns = pd.DataFrame({"id": [1, 9], "rate": [3, 0]})
    keywords = {"bipartite": True, "vertices": rows, "vertex_id": "doc"}
    graph = dg.load(([1, 2], [1, 1]), column_vertices=columns, **keywords)
    assert graph.ids.tolist() == [1, 2, 7, 1, 9]
    assert dg.mis(graph, priority="rate").mask.tolist() == [True, True, True, False, True]
    one_side = dg.load(([1, 2], [1, 1]), column_vertices=3, **keywords)
    assert one_side.ids.tolist() == [1, 2, 7, 0, 1, 2]
    assert dg.color(one_side, side="rows", priority="rate").colors.tolist() == [1, 0, 0]
    with pytest.raises(dg.InputError, match="column_vertices= table"):
        dg.mis(one_side, priority="rate")


def test_counts_extend_each_side_of_a_matrix():
    graph = dg.load(scipy.sparse.eye_array(2, 3), vertices=4, column_vertices=4)
    assert (graph.bipartite, graph.n_vertices, graph.n_edges) == (True, 8, 2)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"column_vertices": 2}, "needs bipartite=True"),
        ({"vertex_id": "id"}, "names a column of a table"),
        ({"vertices": DOCS, "vertex_id": "doc"}, "no column 'doc'"),
        (
            {"vertices": pd.DataFrame({"rate": [0.5]}, ["a"])},
            "or the index, name it with vertex_id",
        ),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(dg.InputError, match=message):
        dg.load(PATH, **keywords)


def test_a_series_goes_by_its_index():
    assert kept(dg.mis(PATH, priority=pd.Series({"b": 9, "z": 0, "a": 1, "c": 2}))) == ["b"]
    assert kept(dg.mis(PATH, priority=pd.Series([1, 9, 2]))) == ["b"]
    assert kept(dg.mis(([0, 1], [1, 2]), priority=pd.Series([9, 1, 2], [1, 0, 2]))) == [1]
    assert kept(dg.mis(([1, 2], [2, 3]), priority=pd.Series([9, 1, 5, 2]))) == [2]
    assert kept(dg.mis(([1, 2], [2, 3]), priority=pd.Series({"2": 9, "1": 1, "3": 2, "x": 0}))) == [
        2
    ]
    two_parts = pd.Series({("f", 2): 9, ("f", 1): 1, ("g", 1): 2})
    assert kept(dg.mis((["f:1", "f:2"], ["f:2", "g:1"]), priority=two_parts)) == ["f:2"]
    for series, message in (
        (pd.Series({"b": 9, "z": 0, "a": 1}), "vertex 'c' has no priority.*index"),
        (pd.Series([1, 9, 2], [7, 5, 6]), "not in the series' index.*to_numpy"),
        (pd.Series([1, 9, 2], [*"ABC"]), "not in the series' index"),
        (pd.Series([1, 9, 2], [0.5, 1.5, 2.5]), "the index of priority"),
        (pd.Series([1, 2, 3, 4], [*"abca"]), "'a' is in the series' index twice"),
        (pd.Series(["2020-01-01", "2021", "2019-01-01"]), "only 2 of 3 values are dates"),
    ):
        with pytest.raises(dg.InputError, match=message):
            dg.mis(PATH, priority=series)


def test_a_series_may_leave_out_free_vertices_but_not_all():
    assert dg.color(PATH, fixed=pd.Series({"c": 4})).colors[2] == 4
    with pytest.raises(dg.InputError, match="index"):
        dg.color(PATH, fixed=pd.Series({"C": 4}))


def test_a_series_for_both_sides_may_have_an_id_twice():
    graph = dg.load(([1, 2], [1, 1]), bipartite=True)
    assert dg.mis(graph, priority=pd.Series([1, 2, 9], graph.ids)).mask.tolist() == [0, 0, 1]


STAFF = pd.DataFrame({"id": [*"cxab"], "rank": [1, 0, 2, 9]})


@pytest.mark.parametrize(
    ("table", "column"),
    [
        (STAFF, lambda table: table["rank"]),
        (STAFF, lambda table: table["rank"].copy()),
        (STAFF, lambda table: 2 * table["rank"] + 1),
        (STAFF.sort_values("rank"), lambda table: table["rank"]),
        (STAFF[STAFF["rank"] > 0], lambda table: table["rank"]),
        (STAFF.set_index("id"), lambda table: table["rank"]),
        (pa.table(STAFF), lambda table: table["rank"]),
    ],
)
def test_a_column_of_the_vertices_table_goes_with_its_ids(table, column):
    assert {*kept(dg.mis(dg.load(PATH, vertices=table), priority=column(table)))} - {"x"} == {"b"}


def test_row_numbers_are_refused_where_they_could_be_those_of_the_vertices(tmp_path):
    STAFF.to_csv(path := tmp_path / "staff.csv", index=False)
    staff = pd.read_csv(path)
    for vertices in (path, staff["id"], [*staff["id"]]):
        graph = dg.load(PATH, vertices=vertices)
        with pytest.raises(dg.InputError, match="index of priority has row numbers"):
            dg.mis(graph, priority=staff["rank"])
        assert kept(dg.mis(graph, priority=staff.set_index("id")["rank"])) == ["b", "x"]


def test_a_store_and_a_matrix_take_a_table_of_values(tmp_path):
    dg.load(PATH).save(store := tmp_path / "g.dg")
    table = written(tmp_path, "rank;who\n1;c\n2;a\n9;b\n", "v.csv")
    graph = dg.load(store, vertices=table, vertex_id="who", separator=";")
    assert kept(dg.mis(graph, priority="rank")) == ["b"]
    matrix, ranks = scipy.sparse.eye_array(3, k=1), pd.DataFrame({"id": [1, 0, 2], "r": [9, 1, 2]})
    for priority in ("r", ranks["r"]):
        assert kept(dg.mis(dg.load(matrix, vertices=ranks), priority=priority)) == [1]
    with pytest.raises(dg.InputError, match=r"id 'x', which is not in the graph.*convert it again"):
        dg.load(store, vertices=STAFF)
    with pytest.raises(dg.InputError, match=r"id 3, .* numbered from 0"):
        dg.load(matrix, vertices=ranks.assign(id=[2, 1, 3]))


def test_the_weights_in_a_metis_file_are_a_column(tmp_path):
    graph = dg.load(written(tmp_path, "3 2 10\n1 2\n9 1 3\n1 2\n", "g.graph"))
    graph.save(tmp_path / "g.dg")
    for one in (graph, dg.load(tmp_path / "g.dg")):
        assert kept(dg.mis(one, value="weight")) == [2]
    with pytest.raises(dg.InputError, match="loaded without one"):
        dg.mis(PATH, value="weight")


@pytest.mark.parametrize("first", [2**63, -(10**19), 10**30, -(10**30)])
def test_long_integers_keep_their_order(tmp_path, first):
    for order in ([0, 2, 1], [2, 1, 0], [0, 1, 2]):
        values, expected = [first + one for one in order], ["b"] if order[1] == 2 else ["a", "c"]
        text = "id,r / a,{} / b,{} / c,{}".format(*values)
        typed = pa.table({"id": [*"abc"], "r": pa.array(values, pa.decimal128(38))})
        for table in (table_in(tmp_path, text), typed):
            assert kept(dg.mis(dg.load(PATH, vertices=table), priority="r")) == expected


@pytest.mark.parametrize(
    ("value", "message"),
    [('"1,250.5"', "thousands"), ("1 250", "thousands"), ("9" * 32, "over 31 digits")],
)
def test_a_value_that_cannot_be_read_exactly_is_refused(tmp_path, value, message):
    graph = dg.load(PATH, vertices=table_in(tmp_path, f"id,r / a,0.25 / b,{value} / c,3.75"))
    with pytest.raises(dg.InputError, match=message):
        dg.mis(graph, priority="r")


def test_a_result_keeps_the_capacities_that_it_was_made_with():
    table = pd.DataFrame({"id": [1, 2, 3], "seats": [1, 2, 1]})
    graph = dg.load(([1, 2], [2, 3], [5.0, 4.0]), vertices=table)
    matching = dg.match(graph, capacity="seats")
    table["seats"] -= 1
    assert matching.upper_bound == 9
    dg.verify(graph, matching)

"""Edge lists as people save and type them: the same graph, or a message that names the cause."""

import warnings

import pytest

import distgraph as dg
from tests.contents import edges_of, read, written
from tests.rigging import settings_of, workers_of

NUMBERED = {(1, 2): 0.5, (2, 3): 1.25, (3, 10): 2.0}
NAMED = {("Ann", "Bo Li"): 0.5, ("Bo Li", "Cy"): 1.25, ("Cy", "Zoë"): 2.0}


def lines(edges, row="{},{},{}", end="\n"):
    return "".join(row.format(*ends, weight) + end for ends, weight in edges.items())


HEADER = "source,target,weight\n"
FORMS = {
    "clean": lambda e: HEADER + lines(e),
    "no header": lambda e: lines(e),
    "tabs": lambda e: (HEADER + lines(e)).replace(",", "\t"),
    "semicolons": lambda e: (HEADER + lines(e)).replace(",", ";"),
    "bars": lambda e: lines(e).replace(",", "|"),
    "padding": lambda e: " source , target , weight\n" + lines(e, "  {} ,\t{} , {} "),
    "blanks": lambda e: lines(e, '"{}"   "{}" \t{}'),
    "CRLF": lambda e: (HEADER + lines(e)).replace("\n", "\r\n"),
    "CR": lambda e: (HEADER + lines(e)).replace("\n", "\r"),
    "no last line end": lambda e: (HEADER + lines(e)).rstrip(),
    "BOM": lambda e: "\ufeff" + HEADER + lines(e),
    "BOM, no header": lambda e: "\ufeff" + lines(e),
    "BOM, comment": lambda e: "\ufeff# edges\n" + lines(e),
    "comments": lambda e: "# it's, a \"graph\n% more\n" + HEADER + lines(e, "{},{},{}\n # a, b, 1"),
    "blank rows": lambda e: "\n,,\n" + HEADER + lines(e, end="\n\n,,\n  \n"),
    "title": lambda e: "Edges from A to B\n\n" + HEADER + lines(e),
    "padded title": lambda e: "Export,,\n,,\nMade 2024-01-02, by us,\n" + HEADER + lines(e),
    "title, other names": lambda e: "My graph\nu,v,weight\n" + lines(e),
    "quotes": lambda e: '"source","target","weight"\n' + lines(e, '"{}","{}","{}"'),
    "decimal commas": lambda e: (HEADER + lines(e)).replace(",", ";").replace(".", ","),
    "decimal commas, no header": lambda e: lines(e).replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda e: HEADER + lines(e, '{},{},"{}"').replace(".", ","),
    "exponents": lambda e: HEADER + lines(e, "{},{},{:+E}"),
    "letter case": lambda e: "SRC,Dst,Score\n" + lines(e),
    "column order": lambda e: "similarity,to,from\n" + lines(e, "{2},{1},{0}"),
    "extra columns": lambda e: "id,from,note,to,value\n" + lines(e, '7,{},"a, ""b""\nc",{},{}'),
    "trailing separators": lambda e: "source,target,weight,,\n" + lines(e, "{},{},{},,"),
    "row numbers": lambda e: ",a,b,weight\n" + lines(e, "0,{},{},{}"),
    "Excel's hint": lambda e: "sep=;\n" + (HEADER + lines(e)).replace(",", ";"),
    "names in a comment": lambda e: "# weight,source,target\n" + lines(e, "{2},{0},{1}"),
}
NUMBERED_FORMS = {
    "whole floats": lines(NUMBERED, "{}.0,{}.00,{}"),
    "title, no header": "A graph that we made\n" + lines(NUMBERED, "{} {} {}"),
    "mixed blanks": lines(NUMBERED, "{} {}\t{}"),
    "blanks and decimal commas": lines(NUMBERED, "{} {} {}").replace(".", ","),
    "trailing comments": lines(NUMBERED, "{} {} {} # a note"),
    "timestamps": lines(NUMBERED, "{},{},{},1289241911.7"),
}


@pytest.fixture(params=["whole", "in small pieces"])
def reader(request, tmp_path):
    """The second puts the ends of chunks and of workers' ranges all over the file."""
    small = {"io.text._chunks.CHUNK_BYTES": 5, "io.text._chunks.MIN_RANGE_BYTES": 1}
    split = request.param != "whole"
    with settings_of(small if split else {}), workers_of(4 if split else 1):
        yield lambda content, **keywords: read(tmp_path, content, **keywords)


@pytest.mark.parametrize("edges", [NUMBERED, NAMED], ids=["integers", "text"])
@pytest.mark.parametrize("form", FORMS)
def test_any_form_gives_the_same_graph(reader, form, edges):
    with warnings.catch_warnings(action="error"):
        assert edges_of(reader(FORMS[form](edges))) == edges


@pytest.mark.parametrize("form", NUMBERED_FORMS)
def test_forms_of_numbered_edges(reader, form):
    assert edges_of(reader(NUMBERED_FORMS[form])) == NUMBERED


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "utf-8-sig"])
def test_an_encoding_is_given_not_guessed(reader, encoding):
    content = (HEADER + lines(NAMED)).encode(encoding)
    assert edges_of(reader(content, encoding=encoding)) == NAMED
    if encoding != "utf-8-sig":
        with pytest.raises(dg.InputError, match=r"line \d.*encoding=.*cp1252 or utf-16"):
            reader(content)


@pytest.mark.parametrize(
    ("content", "keywords", "edges"),
    [
        ("a,b,c,d\n1,2,3,4\n", {"source": "D", "target": 0, "weight": "1"}, {(1, 4): 2}),
        (
            "#FID1 IID1 FID2 IID2\nf a f b\n",
            {"source": "IID1", "target": "IID2", "weight": False},
            {("a", "b"): 1},
        ),
        ("a,b\nc,d\n", {"header": True}, {("c", "d"): 1}),
        ("from,to\nc,d\n", {"header": False}, {("from", "to"): 1, ("c", "d"): 1}),
        ("u,v\n1,2\n", {}, {(1, 2): 1}),
        ("from,to,source\n1,2,web\n", {}, {(1, 2): 1}),
        ("1,2,3\n2,1,5\n1,2,4\n", {}, {(1, 2): 5}),
        ("1,2,3\n2,1,5\n3,4,2\n", {"min_weight": 3, "max_weight": 4}, {(1, 2): 3}),
        ("1,2,-3\n2,1,2\n", {"absolute": True}, {(1, 2): 3}),
        ("1,2,3\n", {"weight": False}, {(1, 2): 1}),
        (f"-1,{2**63}\n", {}, {("-1", str(2**63)): 1}),
        (f"{-(2**63)},{2**63 - 1}\n", {}, {(-(2**63), 2**63 - 1): 1}),
        ("12.0,x\n12,-0\n", {"text_ids": True}, {("12.0", "x"): 1, ("-0", "12"): 1}),
        ('"Weird Al" Y\t5" disk\t1\n', {}, {('"Weird Al" Y', '5" disk'): 1}),
    ],
)
def test_columns_and_cleaning(reader, content, keywords, edges):
    assert edges_of(reader(content, **keywords)) == edges


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,2\n3,\n", "line 2: an id is missing"),
        ("1,2\r\n\r\n# c\r\n,4\r\n", "line 4: an id is missing"),
        ("1 2\r3 4\r5\r", "line 3: an id is missing"),
        (HEADER + "a,b,1\nDoe, J,c,1\n", "line 3: 4 fields where the table has 3"),
        (HEADER + 'a,b,1\nc,"d,1\ne,f,1\n', "line 3: a quote is not closed"),
        ("a,b,c,d\n1,2,3,4\n", "columns 'a', 'b', 'c', 'd'.*source="),
        ("source,source,target\n1,2,3\n", "several columns are named 'source'"),
        ("1\n2\n3\n", "an id is missing"),
        ("source;target;weight\n1;2;1,234\n2;3;17\n", "line 2.*decimals or for thousands"),
        ("source;target;weight\n1;2;0,5\n2;3;1.234\n", "line 3.*decimals or for thousands"),
        (f"a,b,1\n{'x' * 70000},c,1\n", "line 2: an id is over the limit of 64 KiB"),
        ('<?xml version="1.0"?>\n<graphml>\n', "not in a format that distgraph reads"),
    ],
    ids=lambda value: value[:30],
)
def test_a_message_names_the_cause_and_the_line(reader, content, message):
    with pytest.raises(dg.InputError, match=message):
        dg.match(reader(content))


def test_an_empty_file_is_an_empty_graph_with_a_warning(reader):
    with pytest.warns(dg.DistgraphWarning, match="has no rows"):
        assert reader("").n_vertices == 0


def test_two_tables_with_no_shared_id_need_no_warning(reader):
    with warnings.catch_warnings(action="error"):
        assert dg.match(reader("id_l,id_r,score\n1,2,0.5\n3,2,0.75\n")).weight == 0.75


def test_a_late_quoted_line_break_across_workers_ranges(tmp_path):
    content = "source,target,note\n" + "1,2,x\n" * 300 + '2,3,"' + "8,9,x\n" * 900 + '"\n3,4,x\n'
    with settings_of({"io.text._chunks.MIN_RANGE_BYTES": 1}), workers_of(3):
        assert edges_of(read(tmp_path, content)) == {(1, 2): 1, (2, 3): 1, (3, 4): 1}


def test_bipartite_ids_are_separate_vertices(reader):
    graph = reader("1,1,5\n1,2,7\n2,2,9\n", bipartite=True)
    assert (graph.ids.tolist(), graph.bipartite) == ([1, 2, 1, 2], True)
    assert dg.match(graph).to_frame().values.tolist() == [[1, 1, 5], [2, 2, 9]]
    assert dg.mis(graph).to_frame()["side"].tolist() == ["row", "row", "column", "column"]


def test_thresholds_keep_every_vertex(reader):
    graph = reader("1,2,0.1\n3,4,0.9\n", min_weight=0.5)
    assert (graph.n_vertices, graph.n_edges, graph._held.summary.notes.filtered) == (4, 1, 1)


@pytest.mark.parametrize(
    ("listed", "ids"),
    [
        ("id,quality\n9,0.5\n1,0.7\n", [1, 2, 9]),
        ("9\n1\n", [1, 2, 9]),
        ("Documents\n\ndoc_id;title\n9;a, b\n", [1, 2, 9]),
        ("name\nNew York\n", ["1", "2", "New York"]),
    ],
)
def test_vertices_from_a_file(reader, tmp_path, listed, ids):
    assert reader("1,2\n", vertices=written(tmp_path, listed, "docs.csv")).ids.tolist() == ids

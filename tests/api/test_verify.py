"""The verifiers refuse every kind of wrong result, and name the place."""

from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import distgraph as dg
from distgraph.graph._ids import Ids
from tests.cases import make_case
from tests.contents import written
from tests.rigging import settings_of, workers_of

PATH = "source,target,weight\na,b,1\nb,c,3\nc,d,1\nd,e,-1\n"


@pytest.fixture(autouse=True, params=[1, 3], ids=["alone", "three workers"])
def workers(request):
    """With whole tiles these graphs would be one block, and no fault would lie on a cut edge."""
    with workers_of(request.param), settings_of({"graph._tiles.TILE": 1}):
        yield


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("vertex,color a,0 b,1 c,1 d,0 e,1", "the edge 'b' - 'c' has one colour"),
        ("vertex,color a,0 b,1 c,0 d,1", "vertex 'e' is missing"),
        ("vertex,color a,0 b,1 c,0 d,1 e,0 e,0", "vertex 'e' is listed twice"),
        ("vertex,color a,0 b,1 c,0 d,1 e,0 f,1", "'f' is not a vertex"),
        ("vertex,color a,0 b,1 c,0 d,1 e,-1", "vertex 'e' has '-1' as its color"),
        ("vertex,color a,0 b,1 c,0 d,1 e,0.5", "vertex 'e' has '0.5'"),
        ("vertex,in_set a,1 b,0 c,1 d,1 e,0", "the edge 'c' - 'd' has both ends in the set"),
        ("vertex,in_set a,1 b,0 c,0 d,0 e,1", "not maximal: vertex 'c'"),
        ("vertex,in_set a,2 b,0 c,1 d,0 e,1", "vertex 'a' has '2'"),
        ("source,target,weight a,b,1 b,c,3", "vertex 'b' is in two pairs"),
        ("source,target,weight a,a,1", "vertex 'a' is in two pairs"),
        ("source,target,weight a,c,1", "the pair 'a' - 'c' is not an edge"),
        ("source,target,weight a,b,1", "not maximal: both ends of the edge 'c' - 'd'"),
        ("source,target,weight b,c,3 d,e,-1", "'d' - 'e' has a negative weight"),
        ("source,target,weight b,c,4", "'b' - 'c' does not have the weight"),
    ],
)
def test_a_wrong_file(cli, result, message):
    written(".", PATH)
    written(".", result.replace(" ", "\n"), "result.csv")
    assert cli("info", "edges.csv", "--blocks", 4, "--json").json["ghosts"] > 0
    outcome = cli("verify", "edges.csv", "result.csv", "--blocks", 4)
    assert outcome.status == 1
    assert message in outcome.err


@pytest.mark.parametrize(
    "result",
    ["Color;Vertex 7;e 1;d 0;c 1;b 0;a", "target,source c,b", "source,target,weight a,b,1 d,c,1.0"],
)
def test_any_valid_result_passes(cli, result):
    written(".", PATH)
    written(".", result.replace(" ", "\r\n"), "result.csv")
    assert cli("verify", "edges.csv", "result.csv", "--json").json["verified"]


@pytest.mark.parametrize("command", ["color", "match", "mis"])
@pytest.mark.parametrize("output", ["out.csv", "out.tsv", "out.parquet", "out/"])
@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ('=1+1,"a,b",2\n"#x","q""r",1\n007,"a,b",3\n', []),
        ("1,1,2\n1,2,3\n-5,2,1\n", ["--bipartite"]),
        ("%%MatrixMarket matrix coordinate real general\n2 3 2\n1 1 0.1\n2 3 1e-300\n", []),
    ],
    ids=["text", "bipartite", "rectangular"],
)
def test_what_is_written_verifies(cli, command, output, content, flags):
    written(".", content, "edges")
    assert cli(command, "edges", "-o", output, *flags).status == 0
    outcome = cli("verify", "edges", output, *flags)
    assert outcome.status == 0, outcome.err


def test_a_file_that_is_no_result(cli):
    written(".", PATH)
    written(".", "a,b\n1,2\n", "result.csv")
    outcome = cli("verify", "edges.csv", "result.csv")
    assert outcome.status == 2
    assert "result.csv is not a result" in outcome.err


def test_a_changed_array_is_what_is_checked(device):
    graph = dg.load(([0, 1, 2], [1, 2, 3], [1, 3, 1]), blocks=3, device=device)
    assert graph._held.summary.n_ghosts > 0
    coloring, matching, chosen = dg.color(graph), dg.match(graph), dg.mis(graph)
    for result, array, wrong, message in (
        (coloring, coloring.colors, [0, 1, 0, -1], "vertex 3 has no colour"),
        (matching, matching.mate, [1, 2, 1, -1], "0 is paired with 1, but 1 not with 0"),
        (matching, matching.mate, [4, 2, 1, -1], "vertex 0 has a mate that is no vertex"),
        (chosen, chosen.mask, [0, 0, 0, 0], "not maximal"),
    ):
        array[:] = wrong
        with pytest.raises(dg.VerificationError, match=message):
            dg.verify(graph, result)


def test_a_result_of_another_graph():
    coloring = dg.color(([0, 1], [1, 2]))
    dg.verify(([2, 1], [1, 0]), coloring)
    with pytest.raises(dg.VerificationError, match="the edge 0 - 2"):
        dg.verify(([0, 1], [2, 2]), coloring)
    with pytest.raises(dg.VerificationError, match="for 3 vertices, but the graph has 2"):
        dg.verify(([0], [1]), coloring)


def test_the_verdict_on_any_set_is_networkx_s():
    nx = pytest.importorskip("networkx")
    matrix, _, plain = make_case("random", "none", 7, seed=4)
    network = nx.Graph(list(plain.edges))
    network.add_nodes_from(range(7))
    graph = dg.load(matrix, blocks=3)
    assert graph._held.summary.n_ghosts > 0
    chosen = dg.mis(graph)
    for bits in range(2**7):
        chosen.mask[:] = [bits >> vertex & 1 for vertex in range(7)]
        members = np.flatnonzero(chosen.mask).tolist()
        if network.subgraph(members).size() == 0 and nx.is_dominating_set(network, members):
            dg.verify(graph, chosen)
        else:
            with pytest.raises(dg.VerificationError):
                dg.verify(graph, chosen)


def test_an_id_with_a_nul_verifies(cli):
    pq.write_table(pa.table({"source": ["a\0b"], "target": ["c"]}), "edges.parquet")
    assert cli("color", "edges.parquet", "-o", "out.csv").status == 0
    assert cli("verify", "edges.parquet", "out.csv").status == 0


def test_a_file_s_rows_are_not_sent_to_every_worker(cli):
    written(".", "".join(f"v{number},v{number + 1}\n" for number in range(20_000)))
    assert cli("color", "edges.csv", "-o", "out.csv").status == 0
    find, looked_up = Ids.find, []

    def counted(ids, wanted, side=0):
        looked_up.append(len(wanted))
        return find(ids, wanted, side)

    with workers_of(8), patch.object(Ids, "find", counted):
        assert cli("verify", "edges.csv", "out.csv").status == 0
    assert sum(looked_up) == 20_001

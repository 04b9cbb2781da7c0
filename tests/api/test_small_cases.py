"""Small inputs that graph tools often get wrong, in one process and on a cluster."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse

import distgraph as dg
from tests import oracles
from tests.contents import edges_of, read, written

pytestmark = pytest.mark.usefixtures("anywhere")


def rows(result):
    return list(result.to_frame().itertuples(index=False, name=None))


def matrix(n, *entries):
    row, column, value = zip(*entries, strict=True) if entries else ((), (), ())
    return scipy.sparse.coo_array((value, (np.array(row, int), np.array(column, int))), (n, n))


def test_a_loop_is_never_matched(tmp_path):
    assert rows(dg.match(read(tmp_path, "5,5,9\n5,6,1\n"))) == [(5, 6, 1)]


def test_a_vertex_with_only_a_loop_is_in_the_set(tmp_path):
    graph = read(tmp_path, "0,0\n0,1\n2,3\n4,4\n")
    for seed in range(4):
        chosen = dg.mis(graph, seed=seed)
        assert (chosen.size, chosen.mask[4]) == (3, True)


def test_an_edge_in_one_direction_is_an_edge():
    assert dg.color(matrix(3, (1, 0, 1), (2, 1, 1))).colors.tolist() == [1, 0, 1]


def test_opposite_directions_do_not_cancel():
    assert edges_of(dg.load(matrix(2, (0, 1, 2), (1, 0, -2)))) == {(0, 1): 2}


def test_negative_weights_are_not_matched(cli):
    written(".", "0,1,-2\n1,2,-1\n2,3,4\n")
    outcome = cli("match", "edges.csv", "-o", "out.csv")
    assert "--absolute" in outcome.err
    assert Path("out.csv").read_text() == "source,target,weight\n2,3,4\n"
    assert cli("match", "edges.csv", "--absolute", "--json").json["weight"] == 6


@pytest.mark.parametrize("weight", ["nan", "inf", "-inf", "", "heavy"])
def test_a_bad_weight_matters_only_where_weights_do(cli, weight):
    written(".", f"source,target,weight\n0,1,{weight}\n1,2,1\n")
    for command in (["match"], ["color", "--min-weight", "0"]):
        outcome = cli(*command, "edges.csv", "-o", "out.csv")
        assert outcome.status == 2
        assert "edges.csv, line 2" in outcome.err
        assert not Path("out.csv").exists()
    assert cli("color", "edges.csv", "--json").json["colors"] == 2
    assert dg.color(dg.load("edges.csv")).n_colors == 2


def test_a_weight_of_zero_is_matched(tmp_path):
    matching = dg.match(read(tmp_path, "0,1,0\n2,3,7\n"))
    assert (matching.n_pairs, matching.weight) == (2, 7)


def test_no_edges():
    graph = dg.load(matrix(3))
    assert (dg.color(graph).n_colors, dg.match(graph).n_pairs, dg.mis(graph).size) == (1, 0, 3)


@pytest.mark.parametrize(
    ("command", "header"),
    [("color", "vertex,color"), ("match", "source,target,weight"), ("mis", "vertex,in_set")],
)
def test_only_a_header(cli, command, header):
    written(".", "source,target\n")
    assert cli(command, "edges.csv", "-o", "out.csv", "--verify", "--json").json["vertices"] == 0
    assert Path("out.csv").read_text() == header + "\n"
    assert cli("verify", "edges.csv", "out.csv").status == 0


def test_a_triangle_of_equal_weights(tmp_path):
    graph = read(tmp_path, "0,1,2\n1,2,2\n2,0,2\n")
    assert (dg.color(graph).n_colors, dg.match(graph).n_pairs, dg.mis(graph).size) == (3, 1, 1)


def test_a_tie_does_not_depend_on_row_order(tmp_path):
    keys = [oracles.key_of(name) for name in "pxy"]
    chosen = "pxy"[oracles.match(oracles.plain(3, [(0, 1, 0.8), (0, 2, 0.8)], keys))[0]]
    for content in ("p,x,0.8\np,y,0.8\n", "p,y,0.8\np,x,0.8\n", "y,p,0.8\np,x,0.8\n"):
        assert rows(dg.match(read(tmp_path, content))) == [("p", chosen, 0.8)]


def test_ids_far_apart(tmp_path):
    graph = read(tmp_path, "40,7000000000\n")
    assert graph.ids.tolist() == [40, 7000000000]
    assert graph._held.summary.n_bytes < 1000


def test_ids_past_int64(cli):
    content = f"{2**63 + 1},{2**63 + 2},1\n"
    written(".", content)
    assert cli("match", "edges.csv", "-o", "out.csv", "--json").json["vertices"] == 2
    assert Path("out.csv").read_text() == "source,target,weight\n" + content
    assert cli("verify", "edges.csv", "out.csv").status == 0


def test_text_ids_are_unchanged(tmp_path):
    assert read(tmp_path, '007,7\nNA,"x,y"\n').ids.tolist() == ["007", "7", "NA", "x,y"]


def test_one_late_text_id_is_refused_unless_all_ids_are_text(tmp_path):
    content = "".join(f"{row % 1000},{row % 999 + 1}\n" for row in range(10**6))
    with pytest.raises(dg.InputError, match="'x7' stands among ids that are integers"):
        read(tmp_path, content + "x7,3\n")
    graph = read(tmp_path, content + "x7,3\n", text_ids=True)
    assert graph.ids.tolist() == sorted([*map(str, range(1000)), "x7"])


def test_one_edge_on_eight_blocks():
    graph = dg.load(([0], [127]), vertices=128, blocks=8)
    assert (graph.n_blocks, graph._held.summary.n_ghosts) == (8, 2)
    results = dg.color(graph).n_colors, rows(dg.match(graph)), dg.mis(graph).size
    assert results == (2, [(0, 127, 1)], 127)


def test_a_parquet_part_with_no_rows(tmp_path):
    table = pa.table({"source": [3], "target": [4]})
    pq.write_table(table[:0], tmp_path / "0.parquet")
    pq.write_table(table, tmp_path / "1.parquet")
    pq.write_table(pa.table({"source": [], "target": []}), tmp_path / "2.parquet")
    assert edges_of(dg.load(tmp_path)) == {(3, 4): 1}


def test_verify_refuses_pairs_that_are_not_edges(cli):
    written(".", "0,1\n2,3\n")
    written(".", "source,target,weight\n0,2,1\n1,3,1\n", "result.csv")
    outcome = cli("verify", "edges.csv", "result.csv")
    assert (outcome.status, outcome.out) == (1, "")
    assert "the pair 0 - 2 is not an edge" in outcome.err


def test_verify_accepts_a_set_that_is_not_the_largest(cli):
    written(".", "0,1\n1,2\n")
    written(".", "vertex,in_set\n0,0\n1,1\n2,0\n", "result.csv")
    assert cli("verify", "edges.csv", "result.csv").status == 0


def test_a_matrix_keeps_its_isolated_vertices():
    assert dg.mis(matrix(4, (0, 1, 1))).size == 3


def test_matrix_market_counts_from_one(cli):
    written(".", "%%MatrixMarket matrix coordinate pattern general\n2 2 1\n0 1\n", "a.mtx")
    outcome = cli("color", "a.mtx")
    assert outcome.status == 2
    assert "a.mtx, line 3" in outcome.err


def test_unsorted_wide_indices_are_left_as_they_are():
    arrays = np.array([3.0, 1.0, 2.0]), np.array([2, 1, 1]), np.array([0, 2, 2, 3])
    unsorted = scipy.sparse.csr_array(tuple(array.copy() for array in arrays), shape=(3, 3))
    assert unsorted.indices.dtype == np.int64
    assert edges_of(dg.load(unsorted, absolute=True)) == {(0, 1): 1, (0, 2): 3, (1, 2): 2}
    for now, before in zip((unsorted.data, unsorted.indices, unsorted.indptr), arrays, strict=True):
        assert now.tolist() == before.tolist()


def test_large_string_ids():
    ends = pa.array(["a", "b"], pa.large_string()), pa.array(["b", "c"], pa.large_string())
    assert edges_of(dg.load(pa.table(ends, ["src", "dst"]))) == {("a", "b"): 1, ("b", "c"): 1}


@pytest.mark.slow
def test_over_two_gibibytes_of_ids(tmp_path):
    names = pa.array([f"{number:04}" * 15000 for number in range(10)])
    part = pa.table({"source": names.take([*range(10)] * 100), "target": names.take([0] * 1000)})
    with pq.ParquetWriter(tmp_path / "edges.parquet", part.schema) as writer:
        for _ in range(19):
            writer.write_table(part)
    assert 19 * part.nbytes > 2**31
    graph = dg.load(tmp_path / "edges.parquet")
    assert (graph.ids.tolist(), graph.n_edges) == (names.to_pylist(), 9)

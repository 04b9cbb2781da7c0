"""Repeated entries merge in the same way on any workers and device, and in any order."""

from collections import defaultdict
from functools import reduce
from operator import add

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import distgraph as dg
from tests.contents import edges_of, written
from tests.rigging import small_limits, workers_of


def merged(rows, duplicates):
    edges = defaultdict(list)
    for source, target, weight in sorted(rows, key=lambda row: row[2]):
        edges[min(source, target), max(source, target)].append(weight)
    pick = {"max": max, "min": min, "sum": lambda weights: reduce(add, weights)}[duplicates]
    return {ends: pick(weights) for ends, weights in edges.items() if ends[0] != ends[1]}


@settings(max_examples=15)
@given(st.integers(0, 999), st.just(0) | st.integers(30, 1500), st.integers(1, 3))
@pytest.mark.parametrize("duplicates", ["max", "sum", "min"])
def test_repeats_merge_as_asked(device, duplicates, seed, n_rows, workers):
    rng = np.random.default_rng(seed)
    columns = *rng.integers(12, size=(2, n_rows)), rng.normal(size=n_rows).round(seed % 3)
    with workers_of(workers), small_limits():
        graph = dg.load(columns, duplicates=duplicates, device=device)
    assert edges_of(graph) == merged(zip(*map(list, columns), strict=True), duplicates)


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from([0, 9, 30, 900]), st.integers(1, 3), st.booleans())
@pytest.mark.parametrize("form", ["coo", "mtx"])
def test_a_matrix_s_repeats_are_summed_first_of_all(
    device, tmp_path, form, seed, n_entries, workers, is_sorted
):
    rng = np.random.default_rng(seed)
    ends = rng.integers(12, size=(2, n_entries))
    ends = ends[:, np.lexsort(ends)] if is_sorted else ends
    matrix = data = scipy.sparse.coo_array((rng.integers(-8, 9, n_entries) / 4, ends), (12, 12))
    if form == "mtx":
        scipy.io.mmwrite(data := tmp_path / "a.mtx", matrix, symmetry="general")
    with workers_of(workers), small_limits():
        graph = dg.load(data, absolute=True, min_weight=0.5, device=device)
    summed, base = abs(matrix.tocsr()).tocoo(), form == "mtx"
    rows = zip(summed.row + base, summed.col + base, summed.data, strict=True)
    assert edges_of(graph) == merged((row for row in rows if row[2] >= 0.5), "max")


def test_a_matrix_s_repeats_may_merge_otherwise():
    matrix = scipy.sparse.coo_array(([1, 2, 4], ([0, 0, 1], [1, 1, 0])), (2, 2))
    found = [edges_of(dg.load(matrix, duplicates=rule)) for rule in (None, "sum", "max", "min")]
    assert found == [{(0, 1): weight} for weight in (4, 4, 4, 1)]
    assert edges_of(dg.load(scipy.sparse.coo_array(([True] * 2, ([0, 0], [1, 1])), (2, 2)))) == {
        (0, 1): 1
    }


def test_rows_without_weights_weigh_one(tmp_path):
    assert edges_of(dg.load([(1, 2), (1, 2), (2, 1)], duplicates="sum")) == {(1, 2): 3}
    assert edges_of(dg.load([(1, 2), (1, 2)], duplicates="sum", weight=False)) == {(1, 2): 1}
    files = [written(tmp_path, "1,2\n2,3\n", "a.csv"), written(tmp_path, "1,2,0\n3,2,5\n", "b.csv")]
    assert edges_of(dg.load(files, duplicates="min")) == {(1, 2): 0, (2, 3): 1}


def test_a_sum_past_the_floats_is_refused():
    with pytest.raises(dg.InputError, match="too large"):
        dg.match(dg.load([(1, 2, 1e308)] * 2, duplicates="sum"))
    with pytest.raises(dg.InputError, match="too large"):
        dg.load(scipy.sparse.coo_array(([1e308] * 2, ([0, 0], [1, 1])), (2, 2)))

"""Data that a program already holds."""

import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse

import distgraph as dg
from tests.contents import edges_of
from tests.rigging import settings_of, workers_of

nx = pytest.importorskip("networkx")

DENSE = np.array([[9, 2, 0, 0], [0, 0, 3, 0], [0, 1, 0, 0], [0, 0, 0, 0]])
EDGES = {(0, 1): 2, (1, 2): 3}
FRAME = pd.DataFrame({"note": ["x", "y"], "From": [0, 2], "To": [1, 1], "score": [2.0, 3.0]})


@pytest.fixture(autouse=True, params=[1, 3], ids=["alone", "three workers"])
def workers(request):
    one_row = {"io.tables._values.BATCH_ROWS": 1, "io.formats._matrices.BATCH_ROWS": 3}
    with workers_of(request.param), settings_of(one_row):
        yield


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr"])
@pytest.mark.parametrize("kind", [scipy.sparse.coo_array, scipy.sparse.coo_matrix])
def test_sparse_matrices(form, kind):
    graph = dg.load(kind(DENSE).asformat(form))
    assert (graph.n_vertices, edges_of(graph)) == (4, EDGES)


@pytest.mark.parametrize(
    "data",
    [
        DENSE,
        DENSE * -1j,
        FRAME,
        FRAME.astype({"From": float, "To": "Int16", "score": str}),
        FRAME.astype({"From": "category"}),
        pd.DataFrame([[0, 1, 2], [2, 1, 3]]),
        pa.Table.from_pandas(FRAME),
        pa.RecordBatch.from_pandas(FRAME),
        ([0, 2], [1, 1], [2, 3]),
        (np.array([0, 9, 2], ">i2")[::2], pd.Series([1, 1]), np.array([2j, 3])),
        nx.Graph([(0, 1, {"weight": 2}), (1, 2, {"weight": 3})]),
        [(0, 1, 2.0), (2, 1, 3.0)],
        {(0, 1, 2), (2, 1, 3)},
        [(0, 1, {"weight": 2, "note": "x"}), (2, 1, {"weight": 3})],
        FRAME.to_dict("records"),
        FRAME.to_dict("list"),
        [*FRAME.itertuples(index=False)],
        FRAME.to_records(index=False),
        FRAME.set_index(["From", "To"]),
        FRAME.set_index(["From", "To"])["score"].rename_axis([None, None]).rename(None),
        FRAME.assign(From=[Decimal(0), Decimal(2)], score=[Decimal(2), Decimal(3)]),
        np.ma.masked_equal(DENSE + 7 * (DENSE == 0), 7),
        nx.MultiDiGraph([(0, 1, {"weight": 2}), (1, 0), (2, 1, {"weight": 3})]),
    ],
    ids=lambda data: type(data).__name__,
)
def test_other_holders(data):
    assert edges_of(dg.load(data)) == EDGES


class Tensor:
    """An array of a library that offers nothing but DLPack."""

    def __init__(self, values):
        array = np.array(values)
        self.shape, self._array = array.shape, array

    def __dlpack__(self, **keywords):
        return self._array.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


def _dask_columns(library, make):
    return lambda: tuple(
        make(pytest.importorskip(library), FRAME[one]) for one in FRAME.columns[1:]
    )


def _torch(make):
    return lambda: make(pytest.importorskip("torch").tensor(DENSE))


PROTOCOLS = {
    "polars": lambda: pytest.importorskip("polars").from_pandas(FRAME),
    "polars, lazy": lambda: pytest.importorskip("polars").from_pandas(FRAME).lazy(),
    "polars, columns": lambda: (*pytest.importorskip("polars").from_pandas(FRAME.iloc[:, 1:]),),
    "duckdb": lambda: pytest.importorskip("duckdb").from_arrow(pa.table(FRAME)),
    "stream": lambda: pa.table(FRAME).to_reader(1),
    "dataset": lambda: pytest.importorskip("pyarrow.dataset").dataset(pa.table(FRAME)),
    "NetworkX's view": lambda: nx.Graph(np.triu(DENSE, 1)).edges(data=True),
    "iterator": lambda: zip([0, 2], [1, 1], [2, 3], strict=True),
    "DLPack columns": lambda: (Tensor([0, 2]), Tensor([1, 1]), Tensor([2.0, 3.0])),
    "DLPack matrix": lambda: Tensor(DENSE),
    "Dask arrays": _dask_columns("dask.array", lambda da, one: da.from_array(one.to_numpy(), 1)),
    "Dask series": _dask_columns("dask.dataframe", lambda dd, one: dd.from_pandas(one, 2)),
    "Dask matrix": lambda: pytest.importorskip("dask.array").from_array(DENSE, (1, 2)),
    "Dask index": lambda: pytest.importorskip("dask.dataframe").from_pandas(
        FRAME.set_index("From"), 2
    ),
    "torch COO": _torch(lambda dense: dense.to_sparse()),
    "torch bfloat16": _torch(lambda dense: dense.bfloat16().requires_grad_()),
}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_objects_come_in_by_their_protocols(protocol):
    assert edges_of(dg.load(PROTOCOLS[protocol]())) == EDGES


def test_a_result_goes_out_as_an_arrow_stream():
    polars = pytest.importorskip("polars")
    pairs = polars.DataFrame({"src": ["a", "b"], "dst": ["b", "c"], "weight": [1, 2]})
    matching = dg.match(pairs.cast({"src": polars.Categorical}))
    assert polars.DataFrame(matching).rows() == [("b", "c", 2.0)]
    assert pa.table(matching).to_pandas().equals(matching.to_frame())


def test_uuids_are_text_and_long_decimals_keep_their_digits():
    ids = [uuid.UUID(int=number << 120 | 0xABC) for number in (7, 200, 201)]
    assert dg.load((ids[:2], ids[1:])).ids.tolist() == [*map(str, ids)]
    assert dg.load(([Decimal(10**30)], [Decimal(2)])).ids.tolist() == [str(10**30), "2"]


def test_a_multigraphs_keys_are_not_weights():
    graph = nx.MultiGraph([(0, 1), (0, 1)])
    assert edges_of(dg.load(graph.edges, vertices=graph.nodes)) == {(0, 1): 1}


def test_a_query_with_no_rows_and_one_that_fails():
    with pytest.importorskip("duckdb").connect() as database:
        assert dg.load(database.sql("select 1 as src, 2 as dst where false")).n_vertices == 0
        with pytest.raises(dg.InputError, match="no luck"):
            dg.load(database.sql("select error('no luck') as src, 2 as dst"))


def test_no_pairs_among_some_vertices():
    assert dg.mis(dg.load((pair for pair in ()), vertices=["a", "b"])).size == 2


def test_a_keyword_of_load_is_answered_with_the_call():
    call = r"write match\(load\(data, min_weight=0.5, vertices=\.\.\.\), seed=1\)"
    with pytest.raises(dg.InputError, match=call) as caught:
        dg.match(FRAME, min_weight=0.5, seed=1, vertices=[1])
    assert isinstance(caught.value, TypeError)


def test_a_stored_zero_is_an_edge_and_a_dense_zero_is_not():
    stored = scipy.sparse.coo_array(([0.0], ([0], [1])), shape=(2, 2))
    assert (dg.match(stored).n_pairs, dg.match(stored.toarray()).n_pairs) == (1, 0)


def test_a_rectangular_matrix_is_bipartite():
    graph = dg.load(DENSE[:2], bipartite=True)
    assert dg.load(DENSE[:2] / 4).bipartite
    assert graph.ids.tolist() == [0, 1, 0, 1, 2, 3]
    assert dg.match(graph).to_frame().values.tolist() == [[0, 0, 9], [1, 2, 3]]


def test_the_data_is_not_changed():
    arrays = np.array([5, 9], np.uint32), np.array([9, 7], np.uint32), np.array([-1.0, 2.0])
    dg.match(dg.load(arrays, absolute=True, blocks=2))
    assert [array.tolist() for array in arrays] == [[5, 9], [9, 7], [-1, 2]]


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint64"])
def test_integer_columns_keep_their_type(dtype):
    graph = dg.load((np.array([3], dtype), np.array([4], dtype)))
    assert graph.ids.dtype == dg.color(graph).to_frame()["vertex"].dtype == dtype


def test_typed_text_stays_text():
    assert dg.load((["10", " 9"], ["2", "2"])).ids.tolist() == [" 9", "10", "2"]
    assert dg.load(([10], ["2"])).ids.tolist() == ["10", "2"]


def test_networkx_nodes_and_attributes():
    graph = nx.Graph([((0, 0), (0, 1), {"cost": 4})])
    graph.add_node("alone")
    loaded = dg.load(graph, weight="cost")
    assert (loaded.n_vertices, edges_of(loaded)) == (3, {("(0, 0)", "(0, 1)"): 4})
    assert dg.mis(nx.empty_graph(["a", "b"])).to_frame()["vertex"].tolist() == ["a", "b"]
    assert dg.mis(nx.Graph()).size == 0


@pytest.mark.parametrize(
    ("vertices", "ids"),
    [
        (3, [0, 1, 2, 7]),
        ([9, 1], [1, 7, 9]),
        (range(8, 10), [1, 7, 8, 9]),
        (pd.DataFrame({"doc": [9], "quality": [0.5]}), [1, 7, 9]),
        (["x"], ["1", "7", "x"]),
        ([], [1, 7]),
    ],
)
def test_vertices(vertices, ids):
    assert dg.load(([1], [7]), vertices=vertices).ids.tolist() == ids


def test_a_count_of_vertices_extends_a_matrix():
    assert dg.load(DENSE, vertices=6).n_vertices == 6


@pytest.mark.parametrize(
    ("data", "keywords", "message"),
    [
        (([1, None], [2, 3]), {}, "row 2: an id is missing"),
        ((["a", ""], ["b", "c"]), {}, "row 2: an id is missing"),
        (pd.DataFrame({"src": [1, np.nan], "dst": [2, 3]}), {}, "row 2: an id is missing"),
        (([1.5], [2.0]), {}, "not an exact integer"),
        (([2.0**53], [2.0]), {}, "not an exact integer"),
        (([1, "a"], [2, 3]), {}, "of one type"),
        (([True], [False]), {}, "integers or text"),
        (([1, 2], [2]), {}, "differ in length"),
        (([1, 2], [2, 3], [1, None]), {}, "row 2: the weight is empty"),
        (np.array([[0, np.inf], [0, 0]]), {}, r"entry \(0, 1\): the weight inf"),
        (np.zeros(3), {}, "two dimensions"),
        (7, {}, "cannot load a graph from an object of type int"),
        ({0: [1, 2]}, {}, "cannot load a graph from an object of type dict"),
        ([], {}, "list of files or edges is empty"),
        ([1, 2], {}, "needs two columns"),
        ([(1, 2), "a.csv"], {}, "either a list of paths"),
        ([(1, 2), 3], {}, "pairs, triples or dicts"),
        ([[0, 1, 2, 3], [1, 2, 3, 4]], {}, "pass columns as a tuple"),
        (([1, 2], np.ma.masked_equal([2, 3], 3)), {}, "row 2: an id is missing"),
        (nx.Graph([(0, 1, {"weight": 5})]), {"weight": "wieght"}, "no edge has .*'wieght'"),
        (nx.Graph([(0, 1, {"cost": 5})]), {"weight": "weight"}, "no edge has .*'weight'"),
        (FRAME, {"separator": ";"}, "only to a table in a text file"),
        (FRAME, {"separator": "::"}, "one ASCII character"),
        (FRAME, {"decimal": ";"}, "a point or a comma"),
        (FRAME, {"duplicates": "mean"}, "one of max, sum, min"),
        (nx.Graph([(1, "1")]), {}, "written alike"),
        (FRAME, {"source": "absent"}, "no column 'absent'; the columns are 'note'"),
        (FRAME, {"source": "To", "target": "To"}, "different columns"),
        (DENSE, {"source": 0}, "source= does not apply"),
        (DENSE, {"vertices": 2}, "has 4"),
        (DENSE, {"vertices": [1]}, "must be a count or a table"),
        (DENSE, {"blocks": 65537}, "from 1 to 65,536"),
        (DENSE, {"blocks": 1.5}, "whole number"),
        (DENSE, {"device": "tpu"}, "one of auto, cpu, gpu"),
        (DENSE, {"min_weight": 2, "max_weight": 1}, "is above"),
        (DENSE, {"min_weight": float("nan")}, "must be a number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(data, keywords, message):
    with pytest.raises(dg.InputError, match=message):
        dg.match(dg.load(data, **keywords))

"""CuPy takes a subnormal float32 for 0, which must change no weight and no priority."""

import numpy as np
import pytest

import distgraph as dg
from distgraph.devices import _cupy
from distgraph.devices._floats import widened
from distgraph.io._options import ReadOptions
from distgraph.io.formats._gpu_arrays import plan_gpu_matrix

pytestmark = pytest.mark.parametrize(
    "device",
    [pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("emulated", "gpu")],
    indirect=True,
)
PATH = np.array([0, 1]), np.array([1, 2])


@pytest.mark.parametrize("kind", [np.float16, np.float32])
def test_widening_is_exact(device, kind):
    cupy = _cupy.load()
    values = np.frombuffer(np.random.default_rng(0).bytes(8000), kind)
    limits = np.finfo(kind)
    edges = kind([0, limits.smallest_subnormal, limits.tiny, limits.max])
    values = np.concatenate([values[np.isfinite(values)], edges, -edges])
    found = cupy.asnumpy(widened(cupy.asarray(values)))
    assert found.tobytes() == values.astype(np.float64).tobytes()


def test_subnormal_weights_and_priorities(device):
    cupy, tiny = _cupy.load(), np.float32([1e-40, 2e-40, 0])
    graph = dg.load(tuple(map(cupy.asarray, (*PATH, tiny[:2]))), device=device)
    assert dg.match(graph).weight == float(tiny[1])
    assert dg.mis(graph, priority=cupy.asarray(tiny)).mask.tolist() == [False, True, False]


def test_a_subnormal_entry_of_a_dense_matrix_is_an_edge(device):
    cupy, matrix = _cupy.load(), np.float32([[0, -1e-40], [-0.0, 0]])
    batch, _ = plan_gpu_matrix(cupy.asarray(matrix), ReadOptions()).parts.in_memory
    assert cupy.asnumpy(batch.weights).tolist() == [float(matrix[0, 1])]

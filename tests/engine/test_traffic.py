"""What a load and a job send, as the workers grow many."""

from unittest.mock import patch

import numpy as np
import pytest

import distgraph as dg
from distgraph.io.formats._generators import Rmat, Uniform
from tests.contents import edges_of
from tests.emulator.arrays import DeviceArray
from tests.rigging import emulated_gpu, workers_of
from tests.thread_team import _QueueExchange


def answers(graph):
    return [solve(graph).to_frame().values.tolist() for solve in (dg.color, dg.match, dg.mis)]


def test_a_load_on_64_workers_sends_few_messages():
    messages, send = [], _QueueExchange.send

    def counting(exchange, worker, message):
        messages.append(worker)
        send(exchange, worker, message)

    with workers_of(64), patch.object(_QueueExchange, "send", counting):
        graph = dg.load(data := Rmat(14).table(0), device="cpu")
    assert len(messages) < 2 * 64**2
    assert np.array_equal(dg.mis(graph).mask, dg.mis(dg.load(data, device="cpu")).mask)


@pytest.mark.parametrize("lowest", [0, 1, -(2**63), 2**63 - 700])
@pytest.mark.parametrize("bipartite", [False, True])
def test_ids_with_few_gaps_are_numbered_without_a_sort(device, lowest, bipartite):
    ends = np.random.default_rng(0).integers(700, size=(2, 900)) + np.int64(lowest)
    expected = {
        (u, v) if bipartite else (min(u, v), max(u, v))
        for u, v in ends.T.tolist()
        if bipartite or u != v
    }
    with workers_of(5), patch("distgraph.ingest._numbering.sample_sort", side_effect=OSError):
        graph = dg.load(tuple(ends), bipartite=bipartite, device=device)
    assert {*edges_of(graph)} == expected
    assert answers(graph) == answers(dg.load(tuple(ends), bipartite=bipartite, device="cpu"))


@pytest.mark.emulated
def test_a_load_s_messages_stay_on_the_device():
    def as_it_is(array, protocol):
        kept.append(array.copy())
        return _kept, (len(kept) - 1,)

    columns = [one.to_numpy() for one in Uniform(8000, degree=32).table(0).columns]
    with (
        emulated_gpu() as cupy,
        workers_of(8),
        patch.object(_QueueExchange, "carries_device_arrays", True),
        patch.object(DeviceArray, "__reduce_ex__", as_it_is, create=True),
    ):
        on_device = tuple(map(cupy.asarray, columns))
        cupy.uploaded_bytes = 0
        graph = dg.load(on_device)
        assert cupy.uploaded_bytes + cupy.downloaded_bytes < 2 * graph.n_edges
        assert edges_of(graph) == edges_of(dg.load(tuple(columns), device="cpu"))
    kept.clear()


kept = []


def _kept(number):
    return kept[number]

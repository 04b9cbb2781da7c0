"""Workers of one node pass large arrays through shared memory, or else over their connection."""

import os
import stat
import sys
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pytest

from distgraph.cluster.runtime._find import find_team
from distgraph.cluster.runtime._shared_memory import N_SLOTS, SLOT_BYTES, Slots

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has such files")
LENGTHS = 0, 9000, 3 * N_SLOTS * SLOT_BYTES // 8 + 1, 5


def swap_and_count(exchange, is_reachable):
    """Return whether all arrays came whole and in order, and how many slots this worker read."""

    def array(sender, length):
        return np.arange(length) * (sender + 1)

    def counting(slots, numbers, pieces):
        counted.extend(numbers)
        empty(slots, numbers, pieces)

    counted, empty, workers = [], Slots.empty, range(exchange.n_workers)
    apart = nullcontext() if is_reachable else patch.object(Slots, "offered", lambda offer: None)
    with patch.object(Slots, "empty", counting), apart:
        exchange.barrier()
        for length in LENGTHS:
            for to in workers:
                exchange.send(to, [array(exchange.worker, length), "and", array(7, length // 2)])
        are_whole = [
            all(map(np.array_equal, exchange.receive(by), [array(by, n), "and", array(7, n // 2)]))
            for n in LENGTHS
            for by in workers
        ]
        exchange.barrier()
    return all(are_whole), len(counted)


def open_slots():
    links = (os.readlink(one.path) for one in os.scandir("/proc/self/fd"))
    return sum("memfd:distgraph" in link for link in links)


@pytest.mark.parametrize("is_reachable", [True, False])
def test_messages_longer_than_all_slots_arrive_in_order(cluster, is_reachable):
    for is_whole, n_slots in find_team(cluster).run(swap_and_count, is_reachable):
        assert is_whole
        assert n_slots > 2 * 3 * N_SLOTS if is_reachable else not n_slots
    assert not any(cluster.run(open_slots).values())


def test_the_slots_are_private_and_have_no_name():
    status = os.fstat((slots := Slots.new()).offer.descriptor)
    assert (stat.S_IMODE(status.st_mode), status.st_nlink) == (0o600, 0)
    assert Slots.offered(slots.offer)


def test_no_other_file_is_taken_for_the_slots(tmp_path):
    slots, others = Slots.new(), Slots.new()
    with open(tmp_path / "file", "w") as file:
        for change in (
            {"host": "other"},
            {"descriptor": file.fileno()},
            {"name": others.offer.name},
        ):
            assert Slots.offered(slots.offer._replace(**change)) is None

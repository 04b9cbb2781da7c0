"""Whatever befalls the replacement of an output behind a URL, one whole output remains."""

import random
import tempfile
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count, product
from pathlib import Path
from unittest.mock import patch

import fsspec
import pyarrow.parquet as pq
import pytest

import distgraph as dg
from distgraph.io.places._remote import RemotePlace
from tests.contents import contents_of, edges_of
from tests.rigging import workers_of

STORES = Path(__file__).parents[1] / "stores"
MEMORY = fsspec.filesystem("memory")
NAMES = ["out.csv", "out/", "graph.dg"]


@cache
def output(first_id):
    """Return a graph of separate edges on two workers, its matching, and the edges of both."""
    with workers_of(2):
        graph = dg.load((range(first_id, first_id + 40, 2), range(first_id + 1, first_id + 40, 2)))
    return graph, dg.match(graph), edges_of(graph)


def write(first_id, url, **reach):
    graph, matching, edges = output(first_id)
    (graph.save if url.endswith(".dg") else matching.write)(url, **reach)
    return edges


@cache
def earlier_files(name, origin):
    """Return the files of an earlier output below its parent folder, and its edges."""
    if origin == "nothing":
        return {}, None
    if origin == "version 1":
        files = contents_of(store := STORES / "version-1-matrix.dg")
        return {f"{name}/{one}": files[one] for one in files}, edges_of(dg.load(store))
    if origin == "the release before":
        files = contents_of(folder := STORES / "parts-behind-a-url")
        return {name + one: files[one] for one in files}, edges_of(dg.load(folder))
    with tempfile.TemporaryDirectory() as folder:
        edges = write(0, f"{folder}/{name}" if origin == "a disk" else f"memory:/{folder}/{name}")
        return contents_of(folder) or files_at(MEMORY, folder), edges


def files_at(system, url):
    start = len(system._strip_protocol(url)) + 1
    return {name[start:]: system.cat_file(name) for name in system.find(url)}


def new_folder(files):
    url = f"memory://{uuid.uuid4().hex}"
    MEMORY.pipe({f"{url}/{name}": content for name, content in files.items()})
    return url


def assert_whole(url, name, *allowed):
    """Assert that distgraph reads an allowed output, and so do others if they heed _SUCCESS."""
    try:
        found = edges_of(dg.load(f"{url}/{name}"))
    except dg.InputError:
        found = None
    assert found in allowed
    if MEMORY.exists(f"{url}/out/_SUCCESS"):
        assert edges_of(dg.load(pq.read_table(f"{url[8:]}/out", filesystem=MEMORY))) == found
    return found


def assert_tidy(url, name, edges):
    """Assert that only the files of one output are there."""
    assert_whole(url, name, edges)
    assert len(MEMORY.find(url)) == len(earlier_files(name, "a URL")[0])


@contextmanager
def before_each_call(act):
    """Call ``act(number)`` before each use of a file system, except those that ``act`` makes."""
    system, numbers, acting = RemotePlace._system, count(), threading.Lock()

    def hooked(*args, **keywords):
        if acting.acquire(blocking=False):
            try:
                act(next(numbers))
            finally:
                acting.release()
        return system(*args, **keywords)

    with patch.object(RemotePlace, "_system", hooked):
        yield numbers


def calls_to_replace(name, files):
    with before_each_call(lambda number: None) as numbers:
        write(100, f"{new_folder(files)}/{name}")
    return range(next(numbers))


OTHER_ORIGINS = [*product(NAMES, ["nothing"]), ("out/", "a disk"), ("out/", "the release before")]
ORIGINS = [
    *product(NAMES, ["a URL"]),
    ("graph.dg", "version 1"),
    *(pytest.param(*one, marks=pytest.mark.slow) for one in OTHER_ORIGINS),
]


@pytest.mark.parametrize(("name", "origin"), ORIGINS)
@pytest.mark.parametrize("harm", ["signal", "death"])
def test_a_writer_that_is_stopped_at_any_point(name, origin, harm):
    files, old = earlier_files(name, origin)
    outcomes = []
    for point in calls_to_replace(name, files):

        def act(number, point=point):
            if number == point or (number > point and harm == "death"):
                raise KeyboardInterrupt

        url = new_folder(files)
        with before_each_call(act), pytest.raises(KeyboardInterrupt):
            write(100, f"{url}/{name}")
        outcomes.append(assert_whole(url, name, old, output(100)[2]))
        if harm == "signal" and f"{name}_SUCCESS" in files:
            assert MEMORY.exists(f"{url}/{name}_SUCCESS")
        assert_tidy(url, name, write(200, f"{url}/{name}"))
        MEMORY.rm(url, recursive=True)
    assert (outcomes[0], outcomes[-1]) == (old, output(100)[2])


@pytest.mark.parametrize("name", NAMES)
def test_a_second_writer_at_any_point_of_the_first(name):
    files, winners = earlier_files(name, "a URL")[0], set()
    for point in calls_to_replace(name, files):
        url, done = new_folder(files), []

        def act(number, point=point, url=url, done=done):
            if number == point:
                done.append(write(200, f"{url}/{name}"))

        with before_each_call(act), suppress(dg.DistgraphError):
            done.append(write(100, f"{url}/{name}"))
        assert_tidy(url, name, found := assert_whole(url, name, *done))
        winners.add(min(found)[0])
        MEMORY.rm(url, recursive=True)
    assert winners == {100, 200}


@pytest.mark.parametrize("name", NAMES)
def test_two_writers_that_take_turns_at_random(name):
    files, old = earlier_files(name, "a URL")
    allowed, system = (old, output(100)[2], output(200)[2]), RemotePlace._system
    for seed in range(30):
        url, done = new_folder(files), []
        turns = Turns(seed, lambda url=url: assert_whole(url, name, *allowed))

        def hooked(*args, turns=turns, **keywords):
            turns.take()
            return system(*args, **keywords)

        def work(first_id, url=url, done=done):
            with suppress(dg.DistgraphError):
                done.append(write(first_id, f"{url}/{name}"))

        with patch.object(RemotePlace, "_system", hooked):
            turns.run(lambda: work(100), lambda: work(200))
        assert_whole(url, name, *done)
        assert_tidy(url, name, write(0, f"{url}/{name}"))


class Turns:
    """Runs two functions of which only one goes on at a time, and checks at each change."""

    def __init__(self, seed, check):
        self._random, self._check, self._baton = random.Random(seed), check, threading.Condition()
        self._waiting, self._current = set(), None

    def take(self):
        me = threading.current_thread()
        if me is self._current and self._waiting and self._random.random() < 0.04:
            self._current = None
            self._check()
            self._current = self._waiting.pop()
            self._waiting.add(me)
            self._baton.notify_all()
            assert self._baton.wait_for(lambda: self._current is me, 60)

    def run(self, *functions):
        everyone = threading.Barrier(len(functions), timeout=60)

        def in_turn(function):
            self._waiting.add(me := threading.current_thread())
            everyone.wait()
            with self._baton:
                assert self._baton.wait_for(lambda: self._current in (None, me), 60)
                self._waiting.discard(me)
                self._current = me
                try:
                    function()
                finally:
                    self._current = next(iter(self._waiting), None)
                    self._waiting.clear()
                    self._baton.notify_all()

        with ThreadPoolExecutor(len(functions)) as pool:
            [*pool.map(in_turn, functions)]


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("lasts", [False, True], ids=["once", "from then on"])
def test_s3_refuses_each_request_in_turn(service, name, lasts):
    (files, old), reach = earlier_files(name, "a URL"), {"storage_options": service.options}
    for point in count():
        url, failed = service.new_bucket(), False
        service.system.pipe({f"{url}/{one}": content for one, content in files.items()})
        with service.watched(lambda at, k=point: at == k or (lasts and at > k)) as requests:
            try:
                write(100, f"{url}/{name}", **reach)
            except dg.DistgraphError:
                failed = True
        copy = new_folder(files_at(service.system, url))
        assert_whole(copy, name, output(100)[2], *[old] * failed)
        assert failed or name != "out/" or MEMORY.exists(f"{copy}/out/_SUCCESS")
        assert_tidy(copy, name, write(200, f"{copy}/{name}"))
        if len(requests) <= point:
            break
    assert point > 10


def test_a_folder_that_lacks_a_part_or_its_markers_is_not_read():
    files = earlier_files("out/", "a URL")[0]
    for lost, message in (("part-00001", "is missing"), ("out/_", "has no _SUCCESS")):
        url = new_folder({name: files[name] for name in files if lost not in name})
        with pytest.raises(dg.InputError, match=message):
            dg.load(f"{url}/out")

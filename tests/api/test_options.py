"""An option is declared in its algorithm's folder, and shared code does not know it."""

import ast
import inspect
from pathlib import Path

import numpy as np
import pytest

import distgraph as dg
from distgraph.api._options import SweepOptions
from distgraph.cli._solve import ALGORITHMS
from tests.contents import written


@pytest.mark.parametrize("algorithm", ALGORITHMS, ids=lambda one: one.name)
def test_the_function_and_the_class_have_the_same_keywords(algorithm):
    _, *keywords = inspect.signature(algorithm.solve).parameters.values()
    declared = {name: one.default for name, one in algorithm.job.keywords().items()}
    assert {one.name: one.default for one in keywords} == declared


def test_shared_code_names_no_algorithm_s_option():
    own = {name for one in ALGORITHMS for name in one.job.keywords()} - {*SweepOptions.keywords()}
    words = own | {f"--{name}" for name in own}
    for folder in ("api", "cli", "engine"):
        for path in (Path(dg.__file__).parent / folder).glob("*.py"):
            nodes = [*ast.walk(ast.parse(path.read_text("utf-8")))]
            used = {one.attr for one in nodes if isinstance(one, ast.Attribute)}
            used |= {one.value for one in nodes if isinstance(one, ast.Constant)}
            assert not used & words, path


def test_an_array_is_not_sent_along_with_the_job():
    job = ALGORITHMS[0].job(priority=np.arange(5), seed=3)
    assert job.for_workers() == ALGORITHMS[0].job(priority=[0], seed=3).for_workers()
    assert job.priority.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("command", "flag"), [("mis", "--star"), ("color", "--minimize"), ("match", "--side=rows")]
)
def test_verify_refuses_another_algorithm_s_claim(cli, command, flag):
    assert cli(command, written(".", "1,2\n"), "-o", "out.csv").status == 0
    outcome = cli("verify", "edges.csv", "out.csv", flag)
    assert outcome.status == 2
    assert f"{flag.partition('=')[0]} does not apply to {command}" in outcome.err


@pytest.mark.parametrize("array", ["mate", "pairs"])
def test_verify_sees_a_change_to_either_array_of_a_matching_by_cost(array):
    matching = dg.match(graph := dg.load(([0, 1, 2], [1, 2, 3], [2, -1, 2])), minimize=True)
    assert matching.pairs.tolist() == [[1, 2]]
    getattr(matching, array)[:] = {"mate": [3, -1, -1, 0], "pairs": [0, 3]}[array]
    with pytest.raises(dg.VerificationError, match="0 - 3 is not an edge"):
        dg.verify(graph, matching)

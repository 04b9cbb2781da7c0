"""The cache of compiled kernels."""

import importlib.util
import os
import subprocess
import sys
from collections import namedtuple
from unittest.mock import patch

import numpy as np
import pytest

import distgraph as dg
from distgraph._digest import code_digest
from distgraph.devices import _compat
from distgraph.graph import _fingerprint, _hashing

SOURCE = """
from distgraph.devices._jit import inline, kernel
HELP = "halves"
DIVISOR = 2
@inline
def divided(x): return x / DIVISOR
@kernel
def half(x): return divided(x[0])
"""


@pytest.fixture
def process(tmp_path, monkeypatch):
    """Return a function that makes a kernel anew, as another process would, perhaps edited."""
    path = tmp_path / "halving.py"
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def start(old="", new=""):
        path.write_text(SOURCE.replace(old, new))
        spec = importlib.util.spec_from_file_location("halving", path)
        with patch.dict("sys.modules", halving=importlib.util.module_from_spec(spec)) as modules:
            spec.loader.exec_module(modules["halving"])
            return modules["halving"].half

    return start


def test_ranks_that_compile_different_types(process):
    arrays = np.array([3], np.int32), np.array([5.0])
    for array in arrays:
        process()(array)
    half = process()
    assert [half(array) for array in arrays] == [1.5, 2.5]
    assert sum(half.stats.cache_hits.values()) == 2


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [("DIVISOR = 2", "DIVISOR = 4", 1), ("x / DIVISOR", "x * DIVISOR", 8), ("x[0]", "-x[0]", -2)],
    ids=["constant", "helper", "kernel"],
)
def test_an_edit_that_a_kernel_reaches_replaces_its_code(process, tmp_path, old, new, expected):
    assert process()(np.array([4])) == 2
    assert process(old, new)(np.array([4])) == expected
    assert len([*tmp_path.rglob("*.nbc")]) == 1


def test_any_other_edit_compiles_nothing(process):
    process()(np.array([4]))
    half = process('HELP = "halves"', '# A comment.\n\nHELP = "divides by two"')
    assert (half(np.array([4])), sum(half.stats.cache_hits.values())) == (2, 1)


def test_a_reordered_named_tuple_is_compiled_again(process):
    for fields in ("a b", "b a"):
        pair = namedtuple("Pair", fields)
        with patch.dict(globals(), Pair=pair):  # So that it can be pickled.
            assert process("x[0]", "x.a")(pair(a=2, b=6)) == 1


def test_the_package_s_kernels_have_the_same_digests_in_every_process():
    program = (
        "import sys, numba, distgraph.cli._main; from distgraph._digest import code_digest\n"
        "own = [module for name, module in sorted(sys.modules.items()) if 'distgraph' in name]\n"
        "found = [one for module in own for one in vars(module).values()]\n"
        "print(*(code_digest(one) for one in found if numba.extending.is_jitted(one)))"
    )
    one, other = (subprocess.check_output([sys.executable, "-c", program]) for _ in range(2))
    assert one == other and len(one.split()) > 100


def test_a_digest_covers_the_hashes_that_another_module_supplies(monkeypatch):
    before = code_digest(_fingerprint.fingerprint)
    monkeypatch.setattr(_hashing.splitmix64.py_func, "__code__", (lambda x: x).__code__)
    assert code_digest(_fingerprint.fingerprint) != before


@pytest.mark.parametrize("kept", [0, 100])
def test_a_damaged_file_is_compiled_again(process, tmp_path, kept):
    process()(np.array([3]))
    (path,) = tmp_path.rglob("*.nbc")
    os.truncate(path, kept)
    assert process()(np.array([3])) == 1.5
    assert path.stat().st_size > kept


def test_a_full_disk_only_costs_time(process):
    with patch(
        "numba.core.caching.IndexDataCacheFile._open_for_write", side_effect=OSError("full")
    ):
        assert process()(np.array([3])) == 1.5


def test_with_no_folder_to_write_in_a_warning_names_the_way_out(process):
    _compat._warn_once.cache_clear()
    with (
        patch("numba.core.caching._CacheLocator.ensure_cache_path", side_effect=PermissionError),
        pytest.warns(dg.DistgraphWarning, match="NUMBA_CACHE_DIR"),
    ):
        assert process()(np.array([3])) == 1.5

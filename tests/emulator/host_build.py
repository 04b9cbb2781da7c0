"""Compiling a CUDA program for the host, and launching its kernels with checked arguments."""

import ctypes
import hashlib
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from tests.emulator.arrays import DeviceArray

_HEADER = Path(__file__).with_name("cuda_on_host.h")
_BUILDS = Path(__file__).parents[2] / "build" / "emulator"
_FLAGS = [
    *("-std=c++17", "-O1", "-shared", "-fPIC", "-fno-gnu-unique", "-Wl,-Bsymbolic"),
    *("-Wall", "-Werror", "-Wno-unknown-pragmas", "-Wno-unused-function"),
    *("-U_FORTIFY_SOURCE", "-fcf-protection=none"),  # Both forbid a jump to another stack.
    *(
        "-finstrument-functions",
        f"-finstrument-functions-exclude-file-list={_HEADER.name},/include/",
    ),
]
_FAILURES = {1: "deadlocked", 2: "mixed up its warp collectives", 3: "did not end"}


class KernelFailure(Exception):
    pass


def kernel_names(source):
    """Return the names of the kernels that a program defines."""
    return re.findall(r"^KERNEL (\w+)\(", source, re.MULTILINE)


@cache
def build(source):
    """Return a program's library for the host. It is kept on disk for other test processes."""
    exports = "".join(f"EXPORT_KERNEL({name})\n" for name in kernel_names(source))
    program = f'{source}\n#line 1 "{_HEADER.name}"\n{exports}'
    digest = hashlib.sha256(repr((program, _FLAGS, _HEADER.read_bytes())).encode())
    if not (library := _BUILDS / f"{digest.hexdigest()[:24]}.so").exists():
        _BUILDS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_BUILDS) as folder:
            draft = Path(folder, library.name)
            done = subprocess.run(
                ["g++", *_FLAGS, "-include", _HEADER, "-x", "c++", "-", "-o", draft],
                input=program,
                capture_output=True,
                text=True,
                timeout=120,
            )
            assert done.returncode == 0, done.stderr
            draft.replace(library)
    # PyDLL keeps the GIL, so launches from several threads take turns.
    return ctypes.PyDLL(str(library))


def launch(library, name, grid, group, args, seed):
    """Run a kernel under a seeded schedule, after checking the arguments against its signature."""
    signature = getattr(library, f"signature_{name}")
    signature.restype = ctypes.c_char_p
    codes = signature().decode().split()
    if len(args) != len(codes):
        raise TypeError(f"{name} takes {len(codes)} arguments, not {len(args)}")
    values = [_checked(name, *numbered) for numbered in enumerate(zip(args, codes, strict=True))]
    (n_groups,), (n_threads,) = grid, group
    if n_groups < 1 or n_threads % 32 or not 32 <= n_threads <= 1024:
        raise ValueError(f"{name}: invalid launch of {n_groups} groups of {n_threads}")
    pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
    outcome = getattr(library, f"launch_{name}")(
        n_groups, n_threads, ctypes.c_uint64(seed), pointers
    )
    if outcome:
        raise KernelFailure(f"{name} {_FAILURES[outcome]}")


def _checked(name, position, pair):
    arg, code = pair
    if code.startswith("*"):
        if isinstance(arg, DeviceArray) and arg.dtype == code[1:] and arg.memory.flags.c_contiguous:
            return np.array(arg.memory.ctypes.data, np.uintp)
    elif isinstance(arg, np.generic) and arg.dtype == code:
        return np.array(arg)
    raise TypeError(f"{name}: argument {position} must be {code}, not {arg!r}")

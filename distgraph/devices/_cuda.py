"""A CUDA GPU as a device: CuPy arrays, and kernels compiled from ``.cu`` files."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from distgraph._types import DeviceArray, HostArray
from distgraph.devices import _cupy

T = TypeVar("T")

WARP = 32
GROUP_THREADS = 256
"""Threads in a CUDA thread block, here called a group; ``common.cuh`` has the same number."""
COMPILE_OPTIONS = ("--std=c++17",)
_COMMON_HEADER = Path(__file__).with_name("common.cuh")


@cache
def program_source(files: tuple[Path, ...]) -> str:
    """Join the files. CuPy's cache is keyed by source text, so it would miss an edited include."""
    return "\n".join(
        f'#line 1 "{path.name}"\n{path.read_text("utf-8")}' for path in (_COMMON_HEADER, *files)
    )


@cache
def _module(cupy: Any, files: tuple[Path, ...]) -> Any:
    return cupy.RawModule(code=program_source(files), options=COMPILE_OPTIONS)


class CudaDevice:
    """The GPU that is current when this is made."""

    name = "gpu"

    def __init__(self) -> None:
        self.xp = _cupy.load()
        current = self.xp.cuda.Device()
        self._number = current.id
        self.bus_id: str = current.pci_bus_id
        attributes = current.attributes
        self.resident_threads: int = (
            attributes["MultiProcessorCount"] * attributes["MaxThreadsPerMultiProcessor"]
        )

    def active(self) -> AbstractContextManager[Any]:
        return self.xp.cuda.Device(self._number)

    def free_bytes(self) -> int:
        """Counting what CuPy's pool would give back."""
        return self.xp.cuda.runtime.memGetInfo()[0] + self.xp.get_default_memory_pool().free_bytes()

    def put(self, array: HostArray) -> DeviceArray:
        return self.xp.asarray(array)

    def get(self, array: DeviceArray) -> HostArray:
        return self.xp.asnumpy(array)

    def full(self, count: int, value: Any, dtype: Any) -> DeviceArray:
        return self.xp.full(count, value, dtype)

    def run_all(self, steps: Sequence[Callable[[], T]]) -> list[T]:
        return [step() for step in steps]

    def find_flagged(self, flags: DeviceArray, items: DeviceArray) -> DeviceArray:
        return self.xp.flatnonzero(flags[items])

    def copy_flagged(
        self,
        flags: DeviceArray,
        source: DeviceArray,
        items: DeviceArray,
        target: DeviceArray,
        places: DeviceArray,
    ) -> None:
        positions = self.find_flagged(flags, items)
        target[places[positions]] = source[items[positions]]

    def argsort(self, keys: DeviceArray) -> DeviceArray:
        return self.xp.argsort(keys, kind="stable")

    def launch(self, program: tuple[Path, ...], name: str, threads: int, *args: Any) -> None:
        """Start a kernel on up to ``threads`` threads. Every kernel strides over its work."""
        if threads:
            groups = -(-min(threads, self.resident_threads) // GROUP_THREADS)
            _module(self.xp, program).get_function(name)((groups,), (GROUP_THREADS,), args)

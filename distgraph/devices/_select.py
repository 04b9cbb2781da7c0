"""Choosing a device from the user's ``device`` argument."""

from distgraph._errors import InputError, option, warn
from distgraph.devices import _cupy
from distgraph.devices._cpu import CpuDevice
from distgraph.devices._cuda import CudaDevice
from distgraph.devices._device import Device
from distgraph.devices._threads import Threads

DEVICES = ("auto", "cpu", "gpu")
_NO_CUPY = (
    "CuPy is not installed; install distgraph with the extra cuda12 or cuda13, "
    "whichever the driver supports"
)


def count_gpus() -> int:
    """Return the number of GPUs that CuPy sees. Raise if CuPy or the driver is missing."""
    return _cupy.load().cuda.runtime.getDeviceCount()


def why_no_gpu() -> str | None:
    """Return the reason why this process cannot use a GPU, or None if it can."""
    try:
        if count_gpus():
            return _why_too_old()
    except ImportError:
        return _NO_CUPY
    except RuntimeError as error:
        return f"CuPy finds no usable GPU ({error}); install an NVIDIA driver, or check nvidia-smi"
    return "CuPy finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES"


def _why_too_old() -> str | None:
    cuda = _cupy.load().cuda
    capability = int(cuda.Device().compute_capability)
    if capability >= 75 or cuda.runtime.runtimeGetVersion() < 13_000:
        return None
    return (
        f"CUDA 13 cannot compile for this GPU, of compute capability {capability / 10}; "
        "install distgraph with the extra cuda12 in place of cuda13"
    )


def why_cupy_is_idle() -> str | None:
    """Return why no GPU can be used although CuPy is installed, or None.

    A user who has installed CuPy expects a GPU to be used, and should be told.
    """
    return None if (obstacle := why_no_gpu()) == _NO_CUPY else obstacle


def warn_of_cpu(reason: str) -> None:
    """Tell a user who expects a GPU why it is not used."""
    warn(f"running on the CPU, which {option('device', 'cpu')} does silently: {reason}")


def wants_gpu(device: str) -> bool:
    """Return whether to use a GPU. Raise `InputError` if one is demanded and none is usable."""
    if device == "cpu":
        return False
    obstacle = why_no_gpu()
    if obstacle and device == "gpu":
        raise InputError(f"a GPU was asked for, but {obstacle}")
    return not obstacle


def select_device(device: str, threads: Threads) -> Device:
    """Return the device for ``"auto"``, ``"cpu"`` or ``"gpu"``."""
    return CudaDevice() if wants_gpu(device) else CpuDevice(threads)

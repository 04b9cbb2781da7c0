"""Where a shard's arrays live and its kernels run."""

from typing import TypeAlias

from distgraph.devices._cpu import CpuDevice
from distgraph.devices._cuda import CudaDevice

Device: TypeAlias = CpuDevice | CudaDevice
"""Either device. `CpuDevice` describes the methods that both have."""

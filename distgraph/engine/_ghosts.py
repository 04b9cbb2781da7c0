"""Bringing every ghost up to date at once, after a step that may have changed any vertex."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from distgraph._types import DeviceArray
from distgraph.devices._device import Device
from distgraph.engine._exchange import Exchange
from distgraph.graph._shard import Shard

_BYTES_PER_STEP, _MOST_STEPS = 1 << 20, 32


def fill_ghosts(exchange: Exchange, shard: Shard, values: DeviceArray) -> None:
    """Give every ghost its owner's value. The routes fix the order, so no index is sent."""
    routes, device = shard.routes, shard.device
    exported = shard.owned(values)[routes.exports]
    if goes_through_host(exchange, shard):
        exported = device.get(exported)
    outgoing = split_by_worker(exported, routes.export_bounds)
    received, _ = exchange.sparse_all_to_all(outgoing, None)
    if received:
        shard.set_ghosts(values, 0, device.put_together(received))


def fill_ghosts_in_steps(exchange: Exchange, shard: Shard, values: DeviceArray) -> None:
    """Do what `fill_ghosts` does, in more steps but with little memory."""
    routes, owned = shard.routes, shard.owned(values)
    n_bytes = routes.n_all_ghosts * values.dtype.itemsize // exchange.n_workers
    n_steps = min(n_bytes // _BYTES_PER_STEP + 1, _MOST_STEPS)
    for step in range(n_steps):

        def part(low: int, high: int, step: int = step) -> slice:
            return slice(*(low + (high - low) * at // n_steps for at in (step, step + 1)))

        messages = [[owned[routes.exports[part(*ends)]]] for ends in pairwise(routes.export_bounds)]
        received = swap_arrays(exchange, shard.device, messages)
        for ends, arrays in zip(pairwise(routes.import_bounds), received, strict=True):
            for array in arrays:
                shard.set_ghosts(values, part(*ends).start, array)


class _Parcel(NamedTuple):
    """Some arrays that travel as one."""

    sender: int
    arrays: list[DeviceArray]

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays)


def swap_arrays(
    exchange: Exchange, device: Device, messages: Sequence[Sequence[DeviceArray]]
) -> list[list[DeviceArray]]:
    """Send each worker some of the device's arrays, and return those from each, on the device.

    Where all are empty, nothing is sent and an empty list comes back.
    """
    stays = exchange.carries_device_arrays and exchange.allreduce(device.name == "gpu", all)
    parcels = {
        to: _Parcel(
            exchange.worker,
            [*(arrays if stays or to == exchange.worker else map(device.get, arrays))],
        )
        for to, arrays in enumerate(messages)
        if any(map(len, arrays))
    }
    received = dict(exchange.sparse_all_to_all(parcels, None)[0])
    return [[*map(device.adopt, received.get(worker, ()))] for worker in range(exchange.n_workers)]


def goes_through_host(exchange: Exchange, shard: Shard) -> bool:
    """Return whether arrays must be copied to the host to be sent. A lone worker copies none."""
    return exchange.n_workers > 1 and not (exchange.carries_device_arrays and shard.all_on_gpus)


def split_by_worker(array: DeviceArray, bounds: list[int]) -> Mapping[int, DeviceArray]:
    """Return the part of an array that goes to each worker, leaving out the empty ones."""
    parts = enumerate(pairwise(bounds))
    return {worker: array[low:high] for worker, (low, high) in parts if low < high}

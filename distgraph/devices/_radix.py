"""A stable radix sort for kernels. NumPy's sort cannot carry values along, or skip bits."""

import numpy as np

from distgraph._types import HostArray
from distgraph.devices._jit import inline

DIGIT_BITS = 11


@inline
def radix_sort(
    keys: HostArray,
    values: HostArray,
    spare_keys: HostArray,
    spare_values: HostArray,
    bits: range,
    places: HostArray,
) -> bool:
    """Sort uint64 keys by a range of their bits, and tell whether they end in the spare arrays.

    ``values`` may be empty. ``places`` is room for ``2**DIGIT_BITS`` uint64 counts.
    """
    passes = -(-len(bits) // DIGIT_BITS) if len(keys) > 1 else 0
    digit_bits = -(-len(bits) // max(passes, 1))
    mask = np.uint64((1 << digit_bits) - 1)
    for number in range(passes):
        skipped = np.uint64(bits.start + number * digit_bits)
        places[: 1 << digit_bits] = 0
        for at in range(len(keys)):
            places[keys[at] >> skipped & mask] += np.uint64(1)
        place = np.uint64(0)
        for digit in range(1 << digit_bits):
            places[digit], place = place, place + places[digit]
        for at in range(len(keys)):
            key_digit = keys[at] >> skipped & mask
            place = places[key_digit]
            places[key_digit] = place + np.uint64(1)
            spare_keys[place] = keys[at]
            if len(values):
                spare_values[place] = values[at]
        keys, spare_keys = spare_keys[: len(keys)], keys
        values, spare_values = spare_values[: len(values)], values
    return passes % 2 == 1

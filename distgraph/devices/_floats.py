"""Arithmetic on floats that no partition or device can change: exact sums, and keys for sorting."""

import math
from fractions import Fraction

import numpy as np

from distgraph._types import DeviceArray, HostArray
from distgraph.devices._jit import allocating_kernel

_HALF_MANTISSA_BITS = 27
_HALF_BITS = 31


def descending_keys(values: DeviceArray) -> DeviceArray:
    """Return floats, on either device, as uint64 keys that sort the highest first."""
    # As integers, floats sort rightly once a negative one has its other bits flipped.
    bits = (0.0 - values).view(np.int64)
    return (bits ^ (bits >> 63 | np.int64(-(2**63)))).view(np.uint64)


def widened(values: DeviceArray) -> DeviceArray:
    """Return finite numbers, on either device, as float64.

    A short float is widened by its bits, because CuPy's cast turns a subnormal one into 0.
    """
    if values.dtype.kind != "f" or values.dtype.itemsize == 8:
        return values.astype(np.float64, copy=False)
    short = np.finfo(values.dtype)
    bits = values.view(f"i{values.dtype.itemsize}").astype(np.int64) << (52 - short.nmant)
    sign_and_rest = np.int64(-(2**63) + 2 ** (52 + short.nexp) - 1)
    return (bits & sign_and_rest).view(np.float64) * 2.0 ** (1024 - short.maxexp)


def exact_sum(values: HostArray) -> Fraction:
    """Return the exact sum of finite floats."""
    bins = _sum_by_exponent(np.ascontiguousarray(values).view(np.int64))
    total = sum(
        ((int(bins[exponent, 0]) << _HALF_MANTISSA_BITS) + int(bins[exponent, 1])) << exponent
        for exponent in np.flatnonzero(bins.any(axis=1)).tolist()
    )
    return Fraction(total, 2**1075)


def integer_sum(values: DeviceArray) -> int:
    """Return the sum of up to 2^31 int64 values, on either device, which may not fit 64 bits."""
    high, low = int((values >> _HALF_BITS).sum()), int((values & (2**_HALF_BITS - 1)).sum())
    return (high << _HALF_BITS) + low


def nearest_float(value: Fraction) -> float:
    """Return the float nearest to a fraction, or an infinity if it is too large."""
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def scale_factors(largest: float, bits: int) -> tuple[np.float64, np.float64]:
    """Return two powers of two whose product scales ``largest`` to just under ``2**bits``.

    A single factor could overflow a float.
    """
    exponent = bits - math.frexp(largest)[1]
    return np.float64(2.0 ** (exponent // 2)), np.float64(2.0 ** (exponent - exponent // 2))


@allocating_kernel
def _sum_by_exponent(bits: HostArray) -> HostArray:
    """Return, for each exponent, the sums of the top and the bottom halves of the mantissas.

    ``bits`` holds the bit patterns of doubles.
    """
    bins = np.zeros((2048, 2), np.int64)
    for word in bits:
        exponent, sign = word >> 52 & 2047, word >> 63 | 1
        mantissa = (word & (2**52 - 1)) | (2**52 if exponent else 0)
        bins[max(exponent, 1), 0] += sign * (mantissa >> _HALF_MANTISSA_BITS)
        bins[max(exponent, 1), 1] += sign * (mantissa & (2**_HALF_MANTISSA_BITS - 1))
    return bins

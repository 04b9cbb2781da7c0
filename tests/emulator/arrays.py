"""Arrays that, like CuPy's, never mix with NumPy's unless asked to."""

import operator

import numpy as np


def _unwrapped(value):
    if isinstance(value, DeviceArray):
        return value.memory
    if isinstance(value, np.ndarray):
        raise TypeError("a NumPy array was used where the device needs its own")
    if isinstance(value, list | tuple):
        return type(value)(map(_unwrapped, value))
    return value


def _flushed(value):
    if isinstance(value, DeviceArray) and value.dtype == np.float32:
        is_subnormal = abs(value.memory) < np.finfo(np.float32).tiny
        return DeviceArray(np.where(is_subnormal, 0, value.memory))
    return value


def on_device(function, flushes=True):
    """Wrap a NumPy function so that it takes and returns only device arrays.

    As in CuPy, one that computes takes a subnormal float32 for 0.
    """

    def call(*args, **keywords):
        args = [*map(_flushed, args)] if flushes else args
        keywords = {name: _unwrapped(value) for name, value in keywords.items()}
        return DeviceArray(np.asarray(function(*_unwrapped(args), **keywords)))

    return call


class DeviceArray:
    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, memory):
        self.memory = memory

    dtype = property(lambda self: self.memory.dtype)
    nbytes = property(lambda self: self.memory.nbytes)
    ndim = property(lambda self: self.memory.ndim)
    shape = property(lambda self: self.memory.shape)
    __cuda_array_interface__ = property(lambda self: {})
    all = on_device(np.ndarray.all)
    take = on_device(np.ndarray.take, flushes=False)
    astype = on_device(np.ndarray.astype)
    max = on_device(np.ndarray.max)
    min = on_device(np.ndarray.min)
    sum = on_device(np.ndarray.sum)
    copy = on_device(np.ndarray.copy, flushes=False)
    view = on_device(np.ndarray.view, flushes=False)
    __getitem__ = on_device(operator.getitem, flushes=False)

    def __setitem__(self, where, value):
        self.memory[_unwrapped(where)] = _unwrapped(value)

    def sort(self):
        self.memory.sort()

    def set(self, array):
        assert (array.dtype, array.shape) == (self.dtype, self.shape)
        self.memory[...] = array

    def __len__(self):
        return len(self.memory)

    def __int__(self):
        return int(self.memory)

    def __float__(self):
        return float(self.memory)

    def __bool__(self):
        return bool(self.memory)

    def __array__(self, *args, **keywords):
        raise TypeError("a device array was converted to NumPy without asnumpy")

    def __iter__(self):
        raise TypeError("a device array was looped over on the host")

    def __repr__(self):
        return f"DeviceArray({self.dtype}, {self.memory.shape})"


_OPERATORS = "eq ne lt le gt ge add sub rsub mul rmul and or ior invert rshift lshift xor abs"
for _name in _OPERATORS.split():
    setattr(DeviceArray, f"__{_name}__", on_device(getattr(np.ndarray, f"__{_name}__")))

"""The one place that imports CuPy, so that the package loads without it."""

from typing import Any


def load() -> Any:
    """Return the ``cupy`` module, or raise ``ImportError``."""
    import cupy

    return cupy

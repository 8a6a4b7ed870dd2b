"""NumPy, through whichever BLAS it was built with."""

from __future__ import annotations

from typing import Any, Callable

NAME = "numpy"
TITLE = "NumPy"
CROWD = "inverse"
EXAMPLES = {
    "matmul": """square = numpy.ones((384, 384), "float32")
square @ square""",
    "inverse": """regular = numpy.random.rand(200, 200) + 200 * numpy.eye(200)
numpy.linalg.inv(regular)""",
}


def work_matmul(context: Any) -> Callable[[], Any]:
    """numpy.matmul"""
    import numpy

    size = int(384 * context.scale ** (1 / 3))
    left, right = numpy.random.RandomState(0).rand(2, size, size).astype("float32")
    result = numpy.empty_like(left)
    return lambda: numpy.matmul(left, right, out=result)


def work_inverse(context: Any) -> Callable[[], Any]:
    """numpy.linalg.inv"""
    import numpy

    size = int(200 * context.scale ** (1 / 3))
    matrix = numpy.random.RandomState(0).rand(size, size) + size * numpy.eye(size)
    return lambda: numpy.linalg.inv(matrix)


def query(context: Any) -> int | None:
    """the thread count of NumPy's BLAS"""
    import ctypes
    import sys

    core = sys.modules.get("numpy._core._multiarray_umath")
    if core is None:  # NumPy 1
        core = sys.modules.get("numpy.core._multiarray_umath")
    linked = ctypes.CDLL(core.__file__) if core else None
    for name in (
        "scipy_openblas_get_num_threads64_",
        "openblas_get_num_threads64_",
        "openblas_get_num_threads",
    ):
        if hasattr(linked, name):
            return getattr(linked, name)()
    return None

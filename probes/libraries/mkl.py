"""Intel MKL, called through ctypes: its package has no Python module."""

from __future__ import annotations

from typing import Any, Callable

NAME = "mkl"
TITLE = "MKL"
SHARED_OBJECTS = ["libmkl_rt.so*", "libmkl_rt*.dylib", "mkl_rt*.dll"]
EXAMPLES = {
    "import": """import ctypes, sys
mkl = ctypes.CDLL({path})""",
    "gemm": "a, c, one = "
    "(ctypes.c_float * 384**2)(), (ctypes.c_float * 384**2)(), ctypes.c_float(1)\n"
    "mkl.cblas_sgemm(101, 111, 111, 384, 384, 384, one, a, 384, a, 384, one, c, 384)",
    "query": "mkl.MKL_Get_Max_Threads()",
}


def load(context: Any) -> Any:
    """loading libmkl_rt"""
    import ctypes

    return ctypes.CDLL(context.path)


def work_gemm(context: Any) -> Callable[[], Any]:
    """MKL cblas_sgemm"""
    import array
    import ctypes

    size = int(384 * context.scale ** (1 / 3))
    matrix_type = ctypes.c_float * size**2
    ones = matrix_type.from_buffer(array.array("f", [1]) * size**2)
    result = matrix_type.from_buffer(array.array("f", [1]) * size**2)
    gemm = load(context).cblas_sgemm
    layout = (101, 111, 111)  # row-major, and neither matrix transposed
    one, zero = ctypes.c_float(1), ctypes.c_float(0)

    def call() -> float:
        gemm(*layout, size, size, size, one, ones, size, ones, size, zero, result, size)
        return result[0] + result[size**2 - 1]

    return call


def query(context: Any) -> int:
    """MKL_Get_Max_Threads()"""
    return load(context).MKL_Get_Max_Threads()

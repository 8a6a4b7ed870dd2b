"""Numba, on the threading layer that the environment selects."""

from __future__ import annotations

from typing import Any, Callable

NAME = "numba"
TITLE = "Numba"
VARIANTS = {"NUMBA_THREADING_LAYER": ["tbb", "omp", "workqueue"]}
# The first exists once the pool has started.
THREAD_COUNT = {
    "passive": ["numba.np.ufunc.parallel._get_num_threads", "numba.core.config.NUMBA_NUM_THREADS"]
}
REMEDIES = [
    {"for": "threads", "env": {"NUMBA_NUM_THREADS": "{n}"}},
    {
        "for": "spin fork thread-count duplicate-runtime",
        "env": {"NUMBA_THREADING_LAYER": "workqueue"},
    },
]
ADVICE = {
    "warm-up": "@njit(cache=True) keeps compiled code on disk, "
    "at the price of a cache to invalidate."
}
EXAMPLES = {
    "prange": "import numpy\n"
    "roots = numba.njit(lambda values: numpy.sqrt(numpy.sqrt(values) + 1).sum(), "
    "parallel=True, nogil=True)\n"
    "values = numpy.linspace(0, 1, 600000)\n"
    "roots(values)",
    "query": "numba.get_num_threads()",
}

_kernels: list[Any] = []


def work_prange(context: Any) -> Callable[[], Any]:
    """a numba prange loop"""
    import numba
    import numpy

    def roots(values: Any) -> float:
        total = 0.0
        for index in numba.prange(values.size):
            total += numpy.sqrt(numpy.sqrt(values[index]) + 1)
        return total

    if not _kernels:
        _kernels.append(numba.njit(parallel=True, nogil=True)(roots))
    values = numpy.linspace(0, 1, 600000 * context.scale)
    return lambda: _kernels[0](values)


def query(context: Any) -> int:
    """numba.get_num_threads()"""
    import numba

    return numba.get_num_threads()


def describe(context: Any) -> str:
    import numba

    return numba.threading_layer() + " threading layer"

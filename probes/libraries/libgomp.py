"""GNU OpenMP. Intel's and LLVM's runtimes have the same entry points, and reuse these functions."""

from __future__ import annotations

from typing import Any, Callable

NAME = "libgomp"
TITLE = "GNU OpenMP"
SHARED_OBJECTS = ["libgomp*.so*", "libgomp*.dylib", "libgomp*.dll"]
EXAMPLES = {
    "import": """import ctypes, sys
{name} = ctypes.CDLL({path})""",
    "region": """blanks = ctypes.create_string_buffer(b" " * 3000000)
share = ctypes.byref(blanks, 3000000 - 3000000 // {name}.omp_get_max_threads())
{name}.GOMP_parallel(ctypes.CDLL(None).atoi, share, 0, 0)""",
    "query": "{name}.omp_get_max_threads()",
}


def load(context: Any) -> Any:
    """loading the OpenMP runtime"""
    import ctypes

    return ctypes.CDLL(context.path)


def work_region(context: Any) -> Callable[[], Any]:
    """an OpenMP parallel region"""
    import ctypes
    import os

    runtime = load(context)
    size = 3000000 * context.scale
    blanks = ctypes.create_string_buffer(b" " * size)
    # Skipping blanks is native work that needs no compiler. The team shares a fixed amount of it.
    skip_blanks = ctypes.CDLL(None if os.name == "posix" else "msvcrt").atoi

    def call() -> None:
        share = ctypes.byref(blanks, size - size // runtime.omp_get_max_threads())
        runtime.GOMP_parallel(skip_blanks, share, 0, 0)

    return call


def query(context: Any) -> int:
    """omp_get_max_threads()"""
    return load(context).omp_get_max_threads()

"""Lists the loaded shared objects, and tells threading runtimes by the symbols that they define."""

from __future__ import annotations

import ctypes
import importlib.util
import os
import sys
import warnings
from typing import Any

from . import macos
from .state import LIBC, LINUX, MACOS, QUICK_LIBC, WINDOWS, read_file
from .tolerance import tolerating

if WINDOWS:
    from . import windows

_OPENBLAS_GETTERS = tuple(
    f"{prefix}openblas_get_num_threads{suffix}"
    for prefix in ("", "scipy_")
    for suffix in ("", "64_", "_64")
)
# The first match wins: Intel's and LLVM's OpenMP define GNU's and Microsoft's entry points too.
MARKERS = (
    ("kmp", ("__kmpc_fork_call",)),
    ("vcomp", ("_vcomp_fork",)),
    ("gomp", ("omp_get_max_threads",)),
    ("openblas", _OPENBLAS_GETTERS),
    ("mkl", ("MKL_Get_Max_Threads", "mkl_get_max_threads")),
    ("blis", ("bli_thread_get_num_threads",)),
    ("tbb", ("TBB_runtime_interface_version",)),
)
BLAS = ("openblas", "mkl", "blis")
# Getters that change nothing. Intel's and LLVM's would start the runtime and bind the caller.
_PASSIVE_GETTERS = {"gomp": ("omp_get_max_threads",), "openblas": _OPENBLAS_GETTERS}


class _SymbolInfo(ctypes.Structure):
    _fields_ = [("file", ctypes.c_char_p), ("rest", ctypes.c_void_p * 3)]


def loaded_mark() -> object:
    """Off Linux, return a value that changes when an object is loaded, and is quick to read."""
    if WINDOWS:
        return windows.module_handles()
    return macos.image_count(QUICK_LIBC) if MACOS else None


def shared_objects() -> list[str]:
    if WINDOWS:
        return windows.dlls()
    if MACOS:
        return macos.images(QUICK_LIBC)
    if not LINUX:
        return []
    paths = []
    for line in read_file("/proc/self/maps").splitlines():
        if b" r-xp " in line and b"/" in line:
            path = line[line.index(b"/") :].rstrip()
            if b".so" in path:
                paths.append(os.fsdecode(path))
    return list(dict.fromkeys(paths))


def _handle(path: str, is_kept: bool = False) -> Any:
    if WINDOWS:
        return windows.loaded(path, pinned=is_kept)
    with tolerating(OSError):
        return ctypes.CDLL(path, mode=os.RTLD_NOLOAD | os.RTLD_LAZY)
    return None


def _provider(path: str, handle: Any, symbols: tuple[str, ...]) -> str | None:
    """Return the file that defines the first of `symbols` in the object or its dependencies."""
    if WINDOWS:  # which does not look into the dependencies
        return path if any(hasattr(handle, symbol) for symbol in symbols) else None
    for symbol in symbols:
        function = getattr(handle, symbol, None)
        info = _SymbolInfo()
        if function is not None and LIBC.dladdr(function, ctypes.byref(info)) and info.file:
            return os.path.realpath(os.fsdecode(info.file))
    return None


def describe(path: str) -> dict[str, Any]:
    """Return an object's kind of runtime, if it is one, and the BLAS that it links to, if any."""
    found: dict[str, Any] = {"path": path}
    handle = _handle(path)
    if not handle:
        return found
    for kind, symbols in MARKERS:
        provider = _provider(path, handle, symbols)
        if provider == path:
            found.setdefault("kind", kind)
        if provider and kind in BLAS:
            found.setdefault("blas", f"{kind} ({os.path.basename(provider)})")
    return found


def passive_counter(path: str, kind: str) -> Any:
    """Return a function that gives the runtime's thread count without side effects, or None."""
    for symbol in _PASSIVE_GETTERS.get(kind, ()):
        getter = getattr(_handle(path, is_kept=True), symbol, None)
        if getter is not None:
            return getter
    return None


def provide_threadpoolctl(fallback: str) -> None:
    """Make `import threadpoolctl` work where it is not installed, from the doctor's copy."""
    if "threadpoolctl" in sys.modules or importlib.util.find_spec("threadpoolctl"):
        return
    spec = importlib.util.spec_from_file_location("threadpoolctl", fallback)
    assert spec and spec.loader
    module = sys.modules["threadpoolctl"] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception:
        del sys.modules["threadpoolctl"]
        raise ImportError(
            "threadpoolctl is not installed, and the doctor's copy needs a newer Python"
        ) from None


def threadpoolctl_view(fallback: str) -> list[dict[str, Any]]:
    """Return the runtimes as threadpoolctl sees them.

    This sets KMP_DUPLICATE_LIB_OK and starts OpenMP runtimes, so a worker does it last.
    """
    provide_threadpoolctl(fallback)
    import threadpoolctl

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [
            {
                "path": os.path.realpath(entry["filepath"]),
                "kind": entry["internal_api"],
                "version": entry.get("version"),
                "threads": entry.get("num_threads"),
                "layer": entry.get("threading_layer"),
            }
            for entry in threadpoolctl.threadpool_info()
        ]

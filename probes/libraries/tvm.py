"""Apache TVM: a compiled parallel kernel, or the runtime's own pool where there is no compiler."""

from __future__ import annotations

from typing import Any, Callable

NAME = "tvm"
TITLE = "TVM"
PACKAGES = ["apache-tvm", "tlcpack"]
IMPOSTORS = {
    "tvm": "the package named tvm is a finance library; Apache TVM is the package apache-tvm"
}
REMEDIES = [
    {"for": "affinity", "env": {"TVM_BIND_THREADS": "0"}},
    {"for": "affinity", "env": {"TVM_NUM_THREADS": "1"}, "usual": True},
    {"for": "spin", "env": {"TVM_THREAD_POOL_SPIN_COUNT": "0"}},
    {"for": "threads", "env": {"TVM_NUM_THREADS": "{n}", "TVM_BIND_THREADS": "0"}},
]
EXAMPLES = {
    "query": "tvm.runtime.num_threads()",
}


def _compiled(rows: int) -> Callable[[], Any]:
    import numpy
    import tvm
    from tvm import te

    source = te.placeholder((rows, 4096), name="source")
    result = te.compute(
        source.shape, lambda i, j: te.sqrt(te.sqrt(te.sqrt(source[i, j]) + 1) + 1), name="result"
    )
    # Names differ between releases.
    tir = getattr(tvm, "s_tir", None) or tvm.tir
    schedule = tir.Schedule(te.create_prim_func([source, result]))
    get_block = getattr(schedule, "get_sblock", None) or schedule.get_block
    schedule.parallel(schedule.get_loops(get_block("result"))[0])
    build = getattr(tvm, "compile", None) or tvm.build
    kernel = build(schedule.mod, target="llvm")
    tensor = getattr(tvm.runtime, "tensor", None) or tvm.nd.array
    arguments = [tensor(numpy.ones((rows, 4096), "float32")) for _ in range(2)]
    return lambda: kernel(*arguments)


def _launched(size: int) -> Callable[[], Any]:
    import ctypes
    import os

    with open("/proc/self/maps") as maps:
        paths = {line[line.index("/") :].strip() for line in maps if "libtvm" in line}
    handles = [ctypes.CDLL(path) for path in sorted(paths) if os.path.exists(path)]
    runtimes = [handle for handle in handles if hasattr(handle, "TVMBackendParallelLaunch")]
    if not runtimes:
        raise ImportError("this TVM has neither a compiler nor a runtime library")
    libc = ctypes.CDLL(None)
    blanks = ctypes.create_string_buffer(b" " * size)

    class Team(ctypes.Structure):
        _fields_ = [("sync", ctypes.c_void_p), ("tasks", ctypes.c_int32)]

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.POINTER(Team), ctypes.c_void_p)
    def task(index: int, team: Any, data: Any) -> int:
        # Skipping blanks is native work that releases the GIL. The tasks share a fixed amount.
        return libc.atoi(ctypes.byref(blanks, size - size // team.contents.tasks))

    return lambda: runtimes[0].TVMBackendParallelLaunch(task, None, 0)


def work_kernel(context: Any) -> Callable[[], Any]:
    """a parallel TVM kernel"""
    try:
        return _compiled(256 * context.scale)
    except Exception:  # a runtime-only or older TVM, which fails in a different way in each release
        return _launched(2000000 * context.scale)


def query(context: Any) -> int | None:
    """tvm.runtime.num_threads()"""
    import tvm

    num_threads = getattr(getattr(tvm, "runtime", None), "num_threads", None)
    return num_threads() if num_threads else None

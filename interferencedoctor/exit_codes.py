"""Reads exit codes as Popen gives them on any system, since a report may be read on another."""

from .words import signal_name

ABORTS = ("SIGABRT", "STATUS_STACK_BUFFER_OVERRUN")  # on Windows, abort() may end with either
_FAULTS = ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL", "SIGFPE", "SIGTRAP")
_CONTROL_C = 0xC000013A
_STATUSES = {
    0x80000003: "BREAKPOINT",
    0xC0000005: "ACCESS_VIOLATION",
    0xC0000006: "IN_PAGE_ERROR",
    0xC0000017: "NO_MEMORY",
    0xC000001D: "ILLEGAL_INSTRUCTION",
    0xC000007B: "INVALID_IMAGE_FORMAT",
    0xC000008E: "FLOAT_DIVIDE_BY_ZERO",
    0xC0000090: "FLOAT_INVALID_OPERATION",
    0xC0000094: "INTEGER_DIVIDE_BY_ZERO",
    0xC00000FD: "STACK_OVERFLOW",
    0xC0000135: "DLL_NOT_FOUND",
    0xC0000139: "ENTRYPOINT_NOT_FOUND",
    0xC0000142: "DLL_INIT_FAILED",
    0xC0000374: "HEAP_CORRUPTION",
    0xC0000409: "STACK_BUFFER_OVERRUN",
    0xC0000417: "INVALID_CRUNTIME_PARAMETER",
    0xC06D007E: "DELAY_LOADED_DLL_NOT_FOUND",
    0xC06D007F: "DELAY_LOADED_ENTRYPOINT_NOT_FOUND",
    0xE06D7363: "UNCAUGHT_CPP_EXCEPTION",
}


def killer(code: int) -> str:
    """Name the signal or the NTSTATUS that ended a process, or nothing if it exited by itself."""
    if code < 0:
        return signal_name(-code)
    if code == _CONTROL_C:
        return "SIGINT"
    if code in _STATUSES:
        return f"STATUS_{_STATUSES[code]}"
    return f"STATUS_{code:08X}" if code >> 28 == 0xC else ""


def is_fault(name: str) -> bool:
    """Tell whether a killer comes of the process's own doing, and not from another process."""
    return name in _FAULTS or name.startswith("STATUS_")

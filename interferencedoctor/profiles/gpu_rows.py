"""Knows the rows of PyTorch's profiler that are no work of the user's program."""

import re

from ..model.profile import Side

# The records of NVIDIA's tracing library about itself. Old versions of PyTorch name some alike.
_OVERHEAD = {
    "Activity Buffer Request",
    "Buffer Flush",
    "Driver Compiler",
    "Lazy Function Loading",
    "Runtime Triggered Module Loading",
    "Unrecognized",
}
_QUEUE_IS_FULL = "Command Buffer Full"  # so the CPU waits until the GPU has caught up
_DRIVER = re.compile(r"(?:cuda|cu|hip|ze|ur)[A-Z]\w+")
# A copy to pageable memory waits for all that was queued before it.
_WAITS = re.compile("Synchronize|Memcpy")


def is_driver_call(name: str) -> bool:
    return bool(_DRIVER.fullmatch(name))


def side_on_cpu(name: str) -> Side:
    """Tell what the CPU does in the row of this name: it works, waits, or serves the profiler."""
    if name == _QUEUE_IS_FULL or (is_driver_call(name) and _WAITS.search(name)):
        return "wait"
    return "overhead" if name in _OVERHEAD else "cpu"

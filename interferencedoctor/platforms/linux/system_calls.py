"""Tells what a sleeping thread waits for, from the system call that it is in.

The calls' numbers are those of the thread's own program, which may be of 32 bits.
"""

import contextlib

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from ..os_errors import read_text, tolerated
from ..readings import Wait

# Of `futex`, of its twin with 64-bit times, and of `pause`.
_NUMBERS = {
    "EM_X86_64": (["202"], "34"),
    "EM_386": (["240", "422"], "29"),
    "EM_ARM": (["240", "422"], "29"),
    "EM_PPC": (["221", "422"], "29"),
    "EM_PPC64": (["221"], "29"),
    "EM_S390": (["238", "422"], "29"),
    "EM_MIPS": (["4238", "4422", "5194"], "4029"),
}
_GENERIC = (["98", "422"], "")  # every newer architecture: arm64, RISC-V, LoongArch
_PRIVATE = 0x80


def _machine(pid: int) -> str:
    with tolerated("waits"), open(f"/proc/{pid}/exe", "rb") as file, contextlib.suppress(ELFError):
        return str(ELFFile(file)["e_machine"])
    return ""


def wait_of(pid: int, tid: int) -> Wait | None:
    folder = f"/proc/{pid}/task/{tid}"
    words = read_text(f"{folder}/syscall", "waits").split()
    if not words:  # without the right to trace, only the kernel's function is shown
        return Wait() if "futex" in read_text(f"{folder}/wchan", "waits") else None
    number = words[0]
    if number == "running":
        return None
    futexes, pause = _NUMBERS.get(_machine(pid), _GENERIC)
    if number == pause:
        return Wait()
    if number not in futexes:
        return None
    address, operation, _, timeout = (int(word, 16) for word in words[1:5])
    return Wait(
        target=(address, operation),
        has_timeout=bool(timeout),
        is_private=bool(operation & _PRIVATE),
    )

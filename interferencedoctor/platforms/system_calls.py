"""What a sleeping thread waits for. The calls' numbers are those of its own program, which may be of 32 bits."""

import contextlib
from dataclasses import dataclass

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from .os_errors import read_text, tolerated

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


@dataclass(frozen=True)
class Wait:
    """For another thread, as opposed to input, a child or the clock."""

    arguments: tuple[
        int, ...
    ] = ()  # of the futex call; none for `pause`, or without the right to trace

    @property
    def has_timeout(self) -> bool:
        return bool(self.arguments and self.arguments[3])

    @property
    def is_private(self) -> bool:
        """No other process can end it."""
        return bool(self.arguments and self.arguments[1] & _PRIVATE)


def _machine(pid: int) -> str:
    with tolerated("waits"), open(f"/proc/{pid}/exe", "rb") as file, contextlib.suppress(ELFError):
        return str(ELFFile(file)["e_machine"])
    return ""


def wait_of(pid: int, tid: int) -> Wait | None:
    number, *arguments = read_text(f"/proc/{pid}/task/{tid}/syscall", "waits").split() or [""]
    if not number:
        return Wait() if "futex" in read_text(f"/proc/{pid}/task/{tid}/wchan", "waits") else None
    futexes, pause = _NUMBERS.get(_machine(pid), _GENERIC)
    if number in futexes:
        return Wait(tuple(int(each, 16) for each in arguments[:4]))
    return Wait() if number == pause else None

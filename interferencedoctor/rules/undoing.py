"""Code that puts back what one step of a library changed for the whole process."""

import re
from collections.abc import Iterator, Sequence

from ..model.observations import Change
from ..model.record import Record
from ..model.scenario import Remedy
from ..words import listed
from .knobs import after
from .wording import changes_by_owner, grouped

SHARED = ("variable", "signal", "dlopen", "locale")
KINDS = (*SHARED, "float", "mask")  # each thread has its own of these
_SUBJECTS = {
    "variable": "{}",
    "signal": "the {} handler",
    "dlopen": "the dlopen flags",
    "locale": "the locale",
    "float": "the float mode",
    "mask": "the CPU mask",
}
_SAVE_FLOAT_MODE = """libm = ctypes.CDLL(ctypes.util.find_library("m"))
float_mode = ctypes.create_string_buffer(64)
libm.fegetenv(float_mode)"""


def subject_of(change: Change) -> str:
    if (change.kind, change.subject) == ("locale", "thread"):
        return "the calling thread's locale"
    return _SUBJECTS[change.kind].format(change.subject)


def _code(change: Change) -> tuple[str, str, str]:
    """What to import, how to save the setting, and how to restore it."""
    name, saved = (
        change.subject,
        "saved_" + re.sub(r"\W", "_", change.subject or change.kind).lower(),
    )
    match change.kind:
        case "variable" if (
            change.before is None
        ):  # native code sets a variable without `os.environ` knowing
            return "os", "", f"os.environ.pop({name!r}, None)\nos.unsetenv({name!r})"
        case "variable":
            return "os", f"{saved} = os.environ[{name!r}]", f"os.environ[{name!r}] = {saved}"
        case "signal":
            return (
                "signal",
                f"{saved} = signal.getsignal(signal.{name})",
                f"signal.signal(signal.{name}, {saved})",
            )
        case "dlopen":
            return "sys", f"{saved} = sys.getdlopenflags()", f"sys.setdlopenflags({saved})"
        case "locale" if name == "thread":
            return "ctypes", "", "ctypes.CDLL(None).uselocale(ctypes.c_void_p(-1))"
        case "locale":
            return (
                "locale",
                f"{saved} = locale.setlocale(locale.LC_ALL)",
                f"locale.setlocale(locale.LC_ALL, {saved})",
            )
        case "float":
            return "ctypes, ctypes.util", _SAVE_FLOAT_MODE, "libm.fesetenv(float_mode)"
        case _:
            return "os", "cpus = os.sched_getaffinity(0)", "os.sched_setaffinity(0, cpus)"


def heirs(record: Record, change: Change) -> list[str]:
    """The other libraries whose threads started inside the step, and keep the float mode whatever the caller does."""
    born = (
        each for each in record.changes if each.kind == "inherited" and each.step == change.step
    )
    return list(
        dict.fromkeys(each.owner for each in born if each.owner and each.owner != change.owner)
    )


def undoing(record: Record, changes: Sequence[Change], in_place: bool = False) -> Remedy:
    """For changes of one step. Around an import, it is one piece of code to run first, unless `in_place`."""
    step = changes[0]
    modules, saves, restores = zip(*map(_code, changes))
    early = [name for change in changes if change.kind == "float" for name in heirs(record, change)]
    save = [f"import {module}" for module in dict.fromkeys([*early, *modules])] + list(
        filter(None, saves)
    )
    label = f"restore {listed(list(map(subject_of, changes)), 3)}"
    if step.imported and not in_place:
        lines = [*save, f"import {step.imported}", *restores]
        return Remedy(first="\n".join(lines), label=f"{label} after {step.step}")
    return after(step, "\n".join(restores), "\n".join(save), label)


def by_step(
    record: Record, owner: str | None, kinds: Sequence[str] = KINDS
) -> Iterator[list[Change]]:
    """A library's changes, each setting once."""
    for changes in grouped(
        changes_by_owner(record, *kinds).get(owner, []), lambda each: each.step
    ).values():
        yield list({(each.kind, each.subject): each for each in reversed(changes)}.values())[::-1]


def undoings(record: Record, owner: str | None, kinds: Sequence[str] = SHARED) -> Iterator[Remedy]:
    return (undoing(record, changes) for changes in by_step(record, owner, kinds))

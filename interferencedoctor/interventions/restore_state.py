"""Put back one setting that a step of a library changed for the whole process."""

import re
from collections.abc import Hashable
from typing import ClassVar, NamedTuple

from ..model.base import Location
from .base import Anchor, BaseIntervention, Cause, Setup, Snippet

_NAMES = {
    "variable": "{}",
    "signal": "the {} handler",
    "dlopen": "the dlopen flags",
    "locale": "the locale",
    "float": "the float mode",
    "mask": "the CPU mask",
    "count": "the thread count of {}",
}
_SAVE_FLOAT_MODE = """libm = ctypes.CDLL(ctypes.util.find_library("m"))
float_mode = ctypes.create_string_buffer(64)
libm.fegetenv(float_mode)"""


def setting_name(setting: str, subject: str) -> str:
    """Name a setting for the user, given the kind and the subject of a `Change`."""
    if (setting, subject) == ("locale", "thread"):
        return "the calling thread's locale"
    return _NAMES[setting].format(subject)


class _Code(NamedTuple):
    modules: str
    save: str
    restore: str


class RestoreState(BaseIntervention, frozen=True, kw_only=True, tag="restore-state"):
    """With `module`, that import moves to the top, so that the fix is one piece of code."""

    cause: ClassVar[Cause] = "state"

    setting: str  # the kind of the change
    subject: str = ""
    was_set: bool = True  # false for a variable that the step added
    step: str
    module: str | None = None
    library: str | None = None  # whose step it is
    line: Location | None = None
    imported_first: list[str] = []  # libraries whose threads would start inside the step

    def apply(self, setup: Setup) -> None:
        snippet = Snippet(Anchor(self.step, self.library, self.line))
        if self.module:
            snippet = Snippet(step=f"import {self.module}")
        snippet = setup.snippets.setdefault(self._place, snippet)
        code = self._code()
        snippet.before += [f"import {name}" for name in [*self.imported_first, code.modules]]
        snippet.before.append(code.save)
        snippet.after.append(code.restore)

    def describe(self) -> str:
        return f"restore {setting_name(self.setting, self.subject)} after {self.step}"

    @property
    def key(self) -> Hashable:
        return self._place, self.setting, self.subject

    @property
    def _place(self) -> Hashable:
        return "restore-state", self.module or self.line or self.step

    def _code(self) -> _Code:
        name = self.subject
        saved = "saved_" + re.sub(r"\W", "_", name or self.setting).lower()
        match self.setting:
            case "variable" if not self.was_set:  # `os.environ` does not know of native code's
                return _Code("os", "", f"os.environ.pop({name!r}, None)\nos.unsetenv({name!r})")
            case "variable":
                variable = f"os.environ[{name!r}]"
                return _Code("os", f"{saved} = {variable}", f"{variable} = {saved}")
            case "signal":
                save = f"{saved} = signal.getsignal(signal.{name})"
                return _Code("signal", save, f"signal.signal(signal.{name}, {saved})")
            case "dlopen":
                save = f"{saved} = sys.getdlopenflags()"
                return _Code("sys", save, f"sys.setdlopenflags({saved})")
            case "locale" if name == "thread":
                return _Code("ctypes", "", "ctypes.CDLL(None).uselocale(ctypes.c_void_p(-1))")
            case "locale":
                save = f"{saved} = locale.setlocale(locale.LC_ALL)"
                return _Code("locale", save, f"locale.setlocale(locale.LC_ALL, {saved})")
            case "float":
                return _Code("ctypes, ctypes.util", _SAVE_FLOAT_MODE, "libm.fesetenv(float_mode)")
            case _:
                save = "cpus = os.sched_getaffinity(0)"
                return _Code("os", save, "os.sched_setaffinity(0, cpus)")

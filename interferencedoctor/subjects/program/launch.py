"""How one run is to be made, and what its processes are told through the scratch folder."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ...bundled import PROBES
from ...interventions.edit_list import LIBRARY_PATH
from ...model.host import RUNTIME_VARIABLE
from ...model.probe import Probe
from ...platforms.os_errors import tolerated
from ..interpreter import user_variables
from . import exits, gpu_server
from .journal import Place
from .long_jobs import Loop
from .options import RunOptions
from .target import Target
from .wrappers import keep_observer

_BOOT = PROBES / "observer" / "boot"


@dataclass(frozen=True)
class Launch:
    target: Target
    options: RunOptions
    probes: Sequence[Probe]
    shown: bool = False  # its output goes to the user
    quiet: bool = False  # it is not observed, and only tells how its processes end
    traced: bool = False  # it is a trial that the observer may disturb, to see more
    limit: float | None = None  # seconds, after which it has overrun
    cutoff: float | None = None  # the same, on the clock of the objective
    deadline: float | None = None  # seconds, after which --budget has run out
    env: dict[str, str | None] = field(default_factory=dict)
    first: str = ""  # code to run before the program's
    # A line, the code to run after it, and whether the line may run more than once in a process.
    then: Sequence[tuple[Place, str, bool]] = ()
    postponed: Sequence[str] = ()
    files: dict[str, bytes] = field(
        default_factory=dict
    )  # of the user's, as the run is to see them
    loop: Loop | None = None  # of a long job; a quiet run counts its iterations
    # If it is given, the run is searched for a loop that passes this test.
    is_countable: Callable[[Loop], bool] | None = None
    reads_subnormals: bool = False
    tells_packages: bool = False  # a quiet run tells what it imports
    # The variables that the command itself sets.
    wrappers: dict[str, str | None] = field(default_factory=dict)

    def prepare(self, folder: Path, working_folder: str) -> dict[str, str]:
        """Write the observer's settings, and return the program's variables."""
        settings = {
            "doctor": os.getpid(),
            "traced": self.traced,
            "folders": [os.path.join(working_folder, ""), os.path.join(os.getcwd(), "")],
            "exit_desk": exits.address(folder),
            "known": [probe.name for probe in self.probes],
            "own": self.options.own,
            "notebook": self.target.notebook,
            "counts": {
                probe.name: probe.thread_count for probe in self.probes if probe.thread_count
            },
            "bear": "|".join([RUNTIME_VARIABLE.pattern, *self._knob_variables()]),
            "overridden": {
                name: (value, self.env[name])
                for name, value in self.wrappers.items()
                if name in self.env
            },
            "layers": self.target.layers,
            "gpu_desk": gpu_server.address(folder),
            "counts_loop": bool(self.loop),
            "tells_packages": self.tells_packages,
            "first": self.first,
            "postponed": self.postponed,
            "then": [(*place, code, repeats) for place, code, repeats in self.then],
        }
        variables = user_variables([*self.target.env.items(), *self._outer_variables().items()])
        with tolerated("observer"):  # the program still runs, and is watched from outside
            (folder / "settings.json").write_bytes(msgspec.json.encode(settings))
            if self.quiet:
                (folder / "quiet").touch()
            if not self.target.interpreter:
                variables |= keep_observer(self.target.command, _BOOT, folder, variables)
        path = filter(None, [str(_BOOT), variables.get("PYTHONPATH")])
        return variables | {
            "PYTHONPATH": os.pathsep.join(path),
            "INTERFERENCE_DOCTOR_OBSERVE": str(folder),
        }

    def _outer_variables(self) -> dict[str, str | None]:
        """A wrapper must add to the library path as before, for the observer to know its value."""
        env = dict(self.env)
        if LIBRARY_PATH in self.wrappers:
            env.pop(LIBRARY_PATH, None)
        return env

    def _knob_variables(self) -> list[str]:
        names = {name for probe in self.probes for knob in probe.remedies for name in knob.env}
        return [re.escape(name) for name in sorted(names) if not RUNTIME_VARIABLE.fullmatch(name)]

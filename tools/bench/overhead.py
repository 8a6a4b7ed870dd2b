"""What `run` costs the program that it watches."""

import statistics
import subprocess
from collections.abc import Iterator

from ..environments import FOLDER, ROOT
from .rig import DOCTOR, Rig
from .table import Row

_LOOPS = [
    ("NumPy calls of 1 ms on one thread", "demo", "one_thread", 0.02),
    ("OpenCV calls of 1 ms on all CPUs", "demo", "parallel", 0.02),
    ("Arithmetic in a function, Python 3.11", "python3.11", "arithmetic", 0.1),
    ("The same at the top level", "python3.11", "top_level", 0.1),
    ("A recursion", "python3.11", "recursion", 0.1),
    ("Arithmetic in a function, Python 3.13", "python3.13", "arithmetic", 0.1),
    ("A recursion, Python 3.13", "python3.13", "recursion", 0.1),
]


def _seconds(rig: Rig, command: list[str]) -> float:
    """Run a loop, and return the seconds that it prints."""
    output = subprocess.check_output(command, env=rig.variables, stderr=subprocess.DEVNULL)
    return float(output.split()[0])


def _quiet_half(seconds: list[float]) -> float:
    """Return the mean of the quicker half, since other load only ever adds time."""
    return statistics.fmean(sorted(seconds)[: (len(seconds) + 1) // 2])


def overhead(rig: Rig) -> Iterator[Row]:
    for label, environment, kind, most in _LOOPS:
        python = str(FOLDER / environment / "bin" / "python")
        words = [str(ROOT / "tests/programs/loops.py"), kind]
        pairs = 20 if most < 0.05 else 8  # a tighter target needs more
        times_alone = []
        times_observed = []
        for _ in rig.times(pairs):
            times_alone.append(_seconds(rig, [python, *words]))
            times_observed.append(_seconds(rig, [DOCTOR, "run", "--python", python, *words]))
        alone = _quiet_half(times_alone)
        observed = _quiet_half(times_observed)
        cost = observed / alone - 1
        yield Row(
            f"Overhead: {label}",
            f"{cost:+.1%} of {alone:.2f} s",
            f"at most {most:.0%}",
            cost <= most,
        )

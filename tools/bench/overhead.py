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
    return float(
        subprocess.check_output(command, env=rig.variables, stderr=subprocess.DEVNULL).split()[0]
    )


def _quiet_half(seconds: tuple[float, ...]) -> float:
    return statistics.fmean(sorted(seconds)[: (len(seconds) + 1) // 2])


def overhead(rig: Rig) -> Iterator[Row]:
    for label, environment, kind, most in _LOOPS:
        python, words = (
            str(FOLDER / environment / "bin" / "python"),
            [str(ROOT / "tests/programs/loops.py"), kind],
        )
        commands = [python, *words], [DOCTOR, "run", "--python", python, *words]
        pairs = [
            [_seconds(rig, command) for command in commands]
            for _ in rig.times(20 if most < 0.05 else 8)
        ]
        alone, observed = map(_quiet_half, zip(*pairs))
        cost = observed / alone - 1
        yield Row(
            f"Overhead: {label}",
            f"{cost:+.1%} of {alone:.2f} s",
            f"at most {most:.0%}",
            cost <= most,
        )

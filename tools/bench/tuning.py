"""`tune` against a search of every combination of the same settings."""

import contextlib
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec

from interferencedoctor.model.report import Report
from interferencedoctor.model.tuning import Setting
from interferencedoctor.platforms.machine import new_record
from interferencedoctor.platforms.reaper import Reaper
from interferencedoctor.progress import Progress
from interferencedoctor.rules.settings import conflict
from interferencedoctor.rules.thresholds import LOST
from interferencedoctor.subjects.program.options import RunOptions
from interferencedoctor.subjects.program.program import Program
from interferencedoctor.subjects.program.target import find_target

from ..environments import FOLDER, ROOT
from .rig import DOCTOR, Rig
from .table import Row

Choice = tuple[Setting, ...]
_PROGRAMS = ROOT / "tests" / "programs"
_RUNS, _FINALISTS, _FINAL_RUNS, _DECIDING_PAIRS = 3, 3, 4, 12


@dataclass(frozen=True)
class _Case:
    label: str
    environment: str
    words: str
    served: bool = False

    def options(self, rig: Rig) -> RunOptions:
        script, *arguments = self.words.split()
        python, socket = str(FOLDER / self.environment), rig.folder / "socket"
        if not self.served:
            return RunOptions([str(_PROGRAMS / script), *arguments], python)
        server = [
            "gunicorn",
            f"--bind=unix:{socket}",
            "--no-control-socket",
            f"--pythonpath={_PROGRAMS}",
        ]
        return RunOptions(
            [*server, script, *arguments],
            python,
            load=f"{sys.executable} {_PROGRAMS}/client.py {socket} 4 12",
        )


_AT_THEIR_BEST = [
    _Case("matrix products, at their best", "demo", "pipelines.py product"),
    _Case("image filters, at their best", "demo", "pipelines.py frames"),
]
_CASES = [
    _Case("NumPy and OpenCV in turns", "demo", "alternating.py"),
    _Case("projection and k-means", "demo", "pipelines.py clusters"),
    _Case("OpenCV into ONNX Runtime", "ml", "pipelines.py detector"),
    _Case("three ONNX Runtime sessions", "sessions", "sessions.py 3"),
    _Case("a forked pool, NumPy and OpenCV", "demo", "batch.py"),
    _Case("a spawned pool, NumPy", "demo", "workers.py"),
    _Case("gunicorn with two workers, NumPy", "ml", "server:application --workers=2", served=True),
    *_AT_THEIR_BEST,
]


def _tune(rig: Rig, options: RunOptions) -> Report:
    command = [
        DOCTOR,
        "tune",
        "--format=json",
        f"--python={options.python}",
        *(["--load", options.load] if options.load else []),
    ]
    done = subprocess.run(
        [*command, *options.command],
        env=rig.variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    return msgspec.json.decode(done.stdout, type=Report)


def _combinations(settings: Sequence[Setting]) -> list[Choice]:
    found: list[Choice] = [()]
    for setting in settings:
        found += [
            (*choice, setting)
            for choice in found
            if not any(conflict(each, setting) for each in choice)
        ]
    return found


class _Stopwatch:
    def __init__(self, program: Program) -> None:
        self._program, self.runs = program, 0

    def seconds(self, choice: Choice, cutoff: float | None = None) -> float:
        self.runs += 1
        run = self._program.time([setting.remedy for setting in choice], cutoff)
        return float("inf") if run.failure or run.cut_short else run.reading.seconds

    def best(self, choices: list[Choice]) -> Choice:
        """It too stops a run that has lost, and does not repeat that combination."""
        cutoff, times = (
            LOST * statistics.median(self.seconds(()) for _ in range(_RUNS)),
            [list[float]() for _ in choices],
        )
        for _ in range(_RUNS):
            for choice, own in zip(choices, times):
                own += [] if float("inf") in own else [self.seconds(choice, cutoff)]
        finalists = sorted(zip(times, choices), key=lambda pair: statistics.median(pair[0]))[
            :_FINALISTS
        ]
        for _ in range(_FINAL_RUNS):
            for own, choice in finalists:
                own.append(self.seconds(choice))
        return min(finalists, key=lambda pair: statistics.median(pair[0]))[1]


def _against_all(rig: Rig, case: _Case) -> tuple[Row, int, int]:
    options = case.options(rig)
    report = _tune(rig, options)
    assert report.tuning
    tuned = (
        tuple(report.tuning.settings[index] for index in report.tuning.best) if report.cure else ()
    )
    choices = _combinations(report.tuning.settings)
    with contextlib.closing(Reaper()) as reaper:
        target = find_target(options.command, options.python)
        stopwatch = _Stopwatch(Program(options, target, reaper, new_record(None), Progress()))
        best = stopwatch.best(choices)
        theirs, ours = stopwatch.runs, 1 + len(report.tuning.runs)
        pairs = (
            (stopwatch.seconds(tuned), stopwatch.seconds(best)) for _ in range(_DECIDING_PAIRS)
        )
        loss = (
            0 if tuned == best else statistics.median(first / second for first, second in pairs) - 1
        )
    ratio = report.cure and report.cure.gain and report.cure.gain.ratio
    gain = (
        f"{ratio.ratio:.2f}x as fast"
        if ratio
        else "no gain"
        if report.verdict == "clear"
        else "could not tell"
    )
    result = f"{gain}; {loss:+.1%} over the best of {len(choices)}; {ours} runs against {theirs}"
    print(
        case.label,
        result,
        [each.remedy.name for each in tuned],
        [each.remedy.name for each in best],
        file=sys.stderr,
    )
    return Row(f"`tune`: {case.label}", result, "within 5%", loss <= 0.05), ours, theirs


def tune(rig: Rig) -> Iterator[Row]:
    rows, ours, theirs = zip(
        *(_against_all(rig, case) for case in _CASES[: len(rig.times(len(_CASES)))])
    )
    yield from rows
    share = sum(ours) / sum(theirs)
    yield Row(
        "Its runs in all",
        f"{sum(ours)} against {sum(theirs)}, or {share:.0%}",
        "at most 25%",
        share <= 0.25,
    )


def no_gain(rig: Rig) -> Iterator[Row]:
    reports = [_tune(rig, _AT_THEIR_BEST[0].options(rig)) for _ in rig.times(20)]
    claims = sum(report.verdict == "found" for report in reports)
    doubts = sum(report.verdict == "inconclusive" for report in reports)
    yield Row(
        "`tune` claims a gain on the matrix products",
        f"{claims} of {len(reports)}",
        "0",
        not claims,
    )
    yield Row("It could not tell there", f"{doubts} of {len(reports)}")

"""`tune` against a search of every combination of the same settings."""

import contextlib
import dataclasses
import math
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec

from interferencedoctor.engine.budget import Budget
from interferencedoctor.engine.engine import Engine
from interferencedoctor.engine.question import Question, Round
from interferencedoctor.engine.thresholds import LOST
from interferencedoctor.interventions import Variant
from interferencedoctor.interventions.variants import conflict, describe, joined, key_of
from interferencedoctor.model.report import Report
from interferencedoctor.model.trial import PROGRAM, Trial
from interferencedoctor.pipelines.program import first_run
from interferencedoctor.platforms.machine import new_record
from interferencedoctor.platforms.reaper import Reaper
from interferencedoctor.progress import Progress
from interferencedoctor.rules.questions import settings_question
from interferencedoctor.subjects.program.options import RunOptions
from interferencedoctor.subjects.program.program import Program
from interferencedoctor.subjects.program.subject import ProgramSubject
from interferencedoctor.subjects.program.target import find_target

from ..environments import FOLDER, ROOT
from .rig import DOCTOR, Rig
from .table import Row

_PROGRAMS = ROOT / "tests" / "programs"
_RUNS = 3  # of every combination
_FINALISTS = 3
_FINAL_RUNS = 4
_DECIDING_PAIRS = 12  # of `tune`'s choice and the best of all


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


def _combinations(settings: Sequence[Variant]) -> list[Variant]:
    found: list[Variant] = [()]
    for setting in settings:
        found += [joined(choice, setting) for choice in found if not conflict(choice, setting)]
    return found


class _Impatient(ProgramSubject):
    """Stops a run at `cutoff`, as `tune` stops one that has lost."""

    cutoff: float | None = None

    def run(self, question: Question, round: Round) -> Iterator[Trial]:
        return super().run(question, dataclasses.replace(round, cutoff=self.cutoff))


class _Stopwatch:
    def __init__(self, program: Program) -> None:
        self._subject = _Impatient(program, Budget(), Progress(), shown=False)
        self._engine = Engine(self._subject, program.record, Budget(), Progress())
        first_run(self._engine)
        self._question = settings_question(program.record)
        self.runs = 0

    def seconds(self, choice: Variant, cutoff: float | None = None) -> float:
        self.runs += 1
        self._subject.cutoff = cutoff
        (trial,) = self._engine.run_once(self._question, [choice])
        return math.inf if trial.failure or trial.cut_short else trial.metrics.seconds

    def best(self, choices: list[Variant]) -> Variant:
        """Return the quickest choice. One that has lost a run is not repeated."""
        cutoff = LOST * statistics.median(self.seconds(()) for _ in range(_RUNS))
        timed: list[tuple[list[float], Variant]] = [([], choice) for choice in choices]
        for _ in range(_RUNS):
            for times, choice in timed:
                if math.inf not in times:
                    times.append(self.seconds(choice, cutoff))
        timed.sort(key=lambda pair: statistics.median(pair[0]))
        finalists = timed[:_FINALISTS]
        for _ in range(_FINAL_RUNS):
            for times, choice in finalists:
                times.append(self.seconds(choice))
        return min(finalists, key=lambda pair: statistics.median(pair[0]))[1]

    def loss(self, tuned: Variant, best: Variant) -> float:
        """Return the share by which `tuned` is slower than `best`."""
        if key_of(tuned) == key_of(best):
            return 0
        ratios = [self.seconds(tuned) / self.seconds(best) for _ in range(_DECIDING_PAIRS)]
        return statistics.median(ratios) - 1


def _gain(report: Report) -> str:
    if report.cure and report.cure.gain and report.cure.gain.ratio:
        return f"{report.cure.gain.ratio.ratio:.2f}x as fast"
    return "no gain" if report.verdict == "clear" else "could not tell"


def _against_all(rig: Rig, case: _Case) -> tuple[Row, int, int]:
    """Return the case's row, the runs that `tune` took, and those of the full search."""
    options = case.options(rig)
    report = _tune(rig, options)
    assert report.tuning
    tuned = report.tuning.best if report.cure else ()
    ours = sum(trial.subject == PROGRAM for trial in report.trials)
    choices = _combinations(report.tuning.settings)
    with contextlib.closing(Reaper()) as reaper:
        target = find_target(options.command, options.python)
        program = Program(options, target, reaper, new_record(None), Progress())
        with contextlib.closing(program):
            stopwatch = _Stopwatch(program)
            best = stopwatch.best(choices)
            theirs = stopwatch.runs
            loss = stopwatch.loss(tuned, best)
    over = f"{loss:+.1%} over the best of {len(choices)}"
    result = f"{_gain(report)}; {over}; {ours} runs against {theirs}"
    print(case.label, result, describe(tuned), describe(best), sep=" | ", file=sys.stderr)
    return Row(f"`tune`: {case.label}", result, "within 5%", loss <= 0.05), ours, theirs


def tune(rig: Rig) -> Iterator[Row]:
    cases = _CASES[: len(rig.times(len(_CASES)))]
    rows, ours, theirs = zip(*(_against_all(rig, case) for case in cases))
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

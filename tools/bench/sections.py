"""The measurements. Each section gives rows of the published table."""

from __future__ import annotations

import contextlib
import itertools
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence

from interferencedoctor.model.base import Interval
from interferencedoctor.report.reproduction.files import file_name

from . import baselines, cases
from .cases import Case
from .field import alternatives, field, look_alikes, programs
from .overhead import overhead
from .rig import DOCTOR, Outcome, Rig, neighbour
from .suites import suites
from .table import Row
from .tuning import no_gain, tune


def _against_floor(measure: str, seconds: float, floor: float, most: int) -> Row:
    result = f"{seconds:.1f} s, {seconds / floor:.1f}x the floor of {floor:.1f} s"
    return Row(measure, result, f"at most {most}x", seconds <= most * floor)


def _share(measure: str, hits: Sequence[bool], least: float = 0, most: float = 1) -> Row:
    """Return a row that counts hits, whose share should lie between `least` and `most`."""
    if least:
        target = f"at least {least:.0%}"
    elif most:
        target = f"at most {most:.0%}"
    else:
        target = "0"
    met = bool(hits) and least <= statistics.fmean(hits) <= most
    return Row(measure, f"{sum(hits)} of {len(hits)}", target, met)


def _scans(
    rig: Rig, rotation: Sequence[Case], count: int, noisy: bool = False, repro: bool = False
) -> list[Outcome]:
    with neighbour() if noisy else contextlib.nullcontext():
        return [
            rig.scan(case, repro=repro)
            for case, _ in zip(itertools.cycle(rotation), rig.times(count))
        ]


def _seconds(*command: str) -> float:
    began = time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    return time.monotonic() - began


def _between_floors(rig: Rig, case: Case, count: int) -> tuple[list[Outcome], list[float]]:
    """Scan a case several times. Return the outcomes, and the floors before and after each.

    A shared host changes speed within minutes, so one floor would not do.
    """
    baselines.floor(rig, case)  # fills the page cache, or a cold floor would flatter the scans
    outcomes = []
    floors = [baselines.floor(rig, case)]
    for _ in rig.times(count):
        outcomes.append(rig.scan(case))
        floors.append(baselines.floor(rig, case))
    return outcomes, floors


def _ranges(outcomes: Sequence[Outcome], floors: Sequence[float]) -> Row:
    seconds = [outcome.seconds for outcome in outcomes]
    result = f"{min(seconds):.1f} to {max(seconds):.1f} s; {min(floors):.1f} to {max(floors):.1f} s"
    return Row(f"The range of those {len(outcomes)} scans; of the floor", result)


def speed(rig: Rig) -> Iterator[Row]:
    full, floors = _between_floors(rig, cases.FOUR, 9)
    floor = statistics.median(floors)
    first = statistics.median(outcome.first_finding or outcome.seconds for outcome in full)
    quick = statistics.median(rig.scan(cases.FOUR, "--quick").seconds for _ in rig.times(3))
    seconds = statistics.median(outcome.seconds for outcome in full)
    peak = max(outcome.peak_mb for outcome in full)
    yield _against_floor("A scan of tvm, cv2, mkl and numpy", seconds, floor, 6)
    yield _ranges(full, floors)
    cured = [outcome.is_cured for outcome in full]
    yield _share("Those scans find the TVM pin and verify a fix", cured, least=0.95)
    yield _against_floor("First finding on the screen", first, floor, 4)
    yield _against_floor("`scan --quick`", quick, floor, 3)
    yield Row(
        "Peak memory of the doctor's own process", f"{peak:.0f} MB", "under 150 MB", peak < 150
    )
    for option in ("--help", "--version"):
        seconds = statistics.median(_seconds(DOCTOR, option) for _ in range(9))
        yield Row(f"`{option}`", f"{seconds:.2f} s", "under 0.2 s", seconds < 0.2)


def _many(rig: Rig, case: Case, measure: str, count: int) -> Iterator[Row]:
    full, floors = _between_floors(rig, case, count)
    seconds = statistics.median(outcome.seconds for outcome in full)
    yield _against_floor(measure, seconds, statistics.median(floors), 6)
    yield _ranges(full, floors)


def ten(rig: Rig) -> Iterator[Row]:
    return _many(rig, cases.TEN, "A scan of ten libraries", 3)


def demo(rig: Rig) -> Iterator[Row]:
    return _many(rig, cases.DEMO, "The scan of `make demo`, nine libraries", 5)


def _apart(
    measure: str, outcomes: Sequence[Outcome], holds: Callable[[Outcome], object], **target: float
) -> Row:
    """Return a row that counts real packages and fixtures apart. The target is for both."""
    hits = [bool(holds(outcome)) for outcome in outcomes]
    real = [hit for hit, outcome in zip(hits, outcomes) if outcome.case.is_real]
    fixtures = [hit for hit, outcome in zip(hits, outcomes) if not outcome.case.is_real]
    row = _share(measure, hits, **target) if target else Row(measure, "")
    row.result = f"real: {sum(real)} of {len(real)}; fixtures: {sum(fixtures)} of {len(fixtures)}"
    return row


def _healthy(rig: Rig, noisy: bool, most_undecided: float) -> Iterator[Row]:
    outcomes = _scans(rig, cases.HEALTHY, len(cases.HEALTHY), noisy)
    when = "beside the neighbour" if noisy else "quiet"
    measure = f"Healthy pairs that raise an error, {when}"
    yield _apart(measure, outcomes, lambda outcome: outcome.code == 1, most=0)
    measure = f'"Could not tell" on healthy pairs, {when}'
    yield _apart(measure, outcomes, lambda outcome: outcome.report.blocking(), most=most_undecided)


def quiet(rig: Rig) -> Iterator[Row]:
    return _healthy(rig, noisy=False, most_undecided=0.02)


def noisy(rig: Rig) -> Iterator[Row]:
    return _healthy(rig, noisy=True, most_undecided=0.3)


def _fix_holds(rig: Rig, outcome: Outcome) -> bool:
    assert outcome.finding
    script = outcome.repro / f"{file_name(outcome.finding)}.py"
    command = [rig.python(outcome.case), str(script), "--fix"]
    done = subprocess.run(command, env=rig.env(outcome.case), stdout=subprocess.DEVNULL)
    return done.returncode == 0


def faults(rig: Rig) -> Iterator[Row]:
    outcomes = _scans(rig, cases.FAULTS + 2 * cases.FIXTURE_FAULTS, 21, repro=True)
    measure = "Faults found with the right mechanism and culprit, quiet"
    yield _apart(measure, outcomes, lambda outcome: outcome.finding, least=0.95)
    cured = [outcome for outcome in outcomes if outcome.is_cured]
    measure = "Verified fixes that hold in the repro script"
    yield _apart(measure, cured, lambda outcome: _fix_holds(rig, outcome), least=0.95)


def _passes(outcome: Outcome) -> bool:
    return not (outcome.finding or outcome.report.blocking(outcome.case.severity))


def hidden(rig: Rig) -> Iterator[Row]:
    outcomes = _scans(rig, cases.FAULTS, len(cases.FAULTS), noisy=True)
    yield _apart("Faults passed as clear, beside the neighbour", outcomes, _passes, most=0)
    yield _apart("Faults found, beside the neighbour", outcomes, lambda outcome: outcome.finding)


def _interval(outcome: Outcome) -> Interval | None:
    """Return the slowdown that a scan measured."""
    if outcome.finding:
        return outcome.finding.slowdown
    # A slowdown below the threshold is no finding; its last timing is in the record all the same.
    for experiment in reversed(outcome.report.experiments):
        if experiment.pattern == "lasting":
            return experiment.slowdown
    return None


def intervals(rig: Rig) -> Iterator[Row]:
    for factor in cases.FACTORS:
        covered = []
        for outcome in _scans(rig, [cases.injected(factor)], 10):
            interval = _interval(outcome)
            covered.append(interval is not None and interval.low <= factor <= interval.high)
        yield _share(f"The interval covers an injected slowdown of {factor}x", covered, least=0.9)


def baseline(rig: Rig) -> Iterator[Row]:
    faulty = [Case("tvm cv2", "demo"), *cases.FAULTS]
    seen = [f"`{case}`" for case in faulty if baselines.before_and_after(rig, case)]
    yield Row("Before and after: faults shown", "; ".join([f"{len(seen)} of {len(faulty)}", *seen]))
    for when, noisy in (("quiet", False), ("beside the neighbour", True)):
        with neighbour() if noisy else contextlib.nullcontext():
            alarms = [baselines.before_and_after(rig, case) for case in cases.HEALTHY]
        yield Row(
            f"Before and after: healthy pairs that look slower, {when}",
            f"{sum(alarms)} of {len(alarms)}",
        )


SECTIONS: dict[str, Callable[[Rig], Iterator[Row]]] = {
    section.__name__: section
    for section in (
        field,
        look_alikes,
        programs,
        alternatives,
        speed,
        ten,
        demo,
        quiet,
        noisy,
        faults,
        hidden,
        intervals,
        baseline,
        overhead,
        suites,
        tune,
        no_gain,
    )
}

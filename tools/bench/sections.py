"""The measurements. Each section gives rows of the published table."""

from __future__ import annotations

import contextlib
import itertools
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence

from interferencedoctor.model.base import Interval
from interferencedoctor.report.repro import file_name

from . import baselines, cases
from .cases import Case
from .field import alternatives, field
from .overhead import overhead
from .rig import DOCTOR, Outcome, Rig, neighbour
from .suites import suites
from .table import Row
from .tuning import no_gain, tune


def _against_floor(measure: str, seconds: float, floor: float, most: int) -> Row:
    result = f"{seconds:.1f} s, {seconds / floor:.1f}x the floor of {floor:.1f} s"
    return Row(measure, result, f"at most {most}x", seconds <= most * floor)


def _share(measure: str, hits: Sequence[bool], least: float = 0, most: float = 1) -> Row:
    target = f"at least {least:.0%}" if least else f"at most {most:.0%}" if most else "0"
    return Row(
        measure,
        f"{sum(hits)} of {len(hits)}",
        target,
        bool(hits) and least <= statistics.fmean(hits) <= most,
    )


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
    """A shared host changes speed within minutes, so the floor is measured before and after every scan."""
    baselines.floor(rig, case)  # fills the page cache, or a cold floor would flatter the scans
    outcomes, floors = [], [baselines.floor(rig, case)]
    for _ in rig.times(count):
        outcomes.append(rig.scan(case))
        floors.append(baselines.floor(rig, case))
    return outcomes, floors


def _ranges(outcomes: Sequence[Outcome], floors: Sequence[float]) -> Row:
    seconds = [each.seconds for each in outcomes]
    result = f"{min(seconds):.1f} to {max(seconds):.1f} s; {min(floors):.1f} to {max(floors):.1f} s"
    return Row(f"The range of those {len(outcomes)} scans; of the floor", result)


def speed(rig: Rig) -> Iterator[Row]:
    full, floors = _between_floors(rig, cases.FOUR, 9)
    floor = statistics.median(floors)
    first = statistics.median(each.first_finding or each.seconds for each in full)
    quick = statistics.median(rig.scan(cases.FOUR, "--quick").seconds for _ in rig.times(3))
    seconds, peak = (
        statistics.median(each.seconds for each in full),
        max(each.peak_mb for each in full),
    )
    yield _against_floor("A scan of tvm, cv2, mkl and numpy", seconds, floor, 7)
    yield _ranges(full, floors)
    cured = [
        bool(each.finding and any(fix.status == "verified" for fix in each.finding.fixes))
        for each in full
    ]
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
    yield _against_floor(
        measure, statistics.median(each.seconds for each in full), statistics.median(floors), 6
    )
    yield _ranges(full, floors)


def ten(rig: Rig) -> Iterator[Row]:
    return _many(rig, cases.TEN, "A scan of ten libraries", 3)


def demo(rig: Rig) -> Iterator[Row]:
    return _many(rig, cases.DEMO, "The scan of `make demo`, nine libraries", 5)


def _apart(
    measure: str, outcomes: Sequence[Outcome], holds: Callable[[Outcome], object], **target: float
) -> Row:
    """Counts real packages and fixtures apart. The target is for both together."""
    hits = [bool(holds(each)) for each in outcomes]
    real, fixtures = (
        [hit for hit, each in zip(hits, outcomes) if each.case.is_real == kind]
        for kind in (True, False)
    )
    row = _share(measure, hits, **target) if target else Row(measure, "")
    row.result = f"real: {sum(real)} of {len(real)}; fixtures: {sum(fixtures)} of {len(fixtures)}"
    return row


def _healthy(rig: Rig, noisy: bool, most_undecided: float) -> Iterator[Row]:
    outcomes, when = (
        _scans(rig, cases.HEALTHY, 50, noisy),
        "beside the neighbour" if noisy else "quiet",
    )
    yield _apart(
        f"Healthy pairs that raise an error, {when}", outcomes, lambda each: each.code == 1, most=0
    )
    measure = f'"Could not tell" on healthy pairs, {when}'
    yield _apart(measure, outcomes, lambda each: each.report.blocking(), most=most_undecided)


def quiet(rig: Rig) -> Iterator[Row]:
    return _healthy(rig, noisy=False, most_undecided=0.02)


def noisy(rig: Rig) -> Iterator[Row]:
    return _healthy(rig, noisy=True, most_undecided=0.3)


def _fix_holds(rig: Rig, outcome: Outcome) -> bool:
    assert outcome.finding
    command = [
        rig.python(outcome.case),
        str(outcome.repro / f"{file_name(outcome.finding)}.py"),
        "--fix",
    ]
    return (
        subprocess.run(command, env=rig.env(outcome.case), stdout=subprocess.DEVNULL).returncode
        == 0
    )


def faults(rig: Rig) -> Iterator[Row]:
    outcomes = _scans(rig, cases.FAULTS + 2 * cases.FIXTURE_FAULTS, 21, repro=True)
    measure = "Faults found with the right mechanism and culprit, quiet"
    yield _apart(measure, outcomes, lambda each: each.finding, least=0.95)
    cured = [
        each
        for each in outcomes
        if each.finding and any(fix.status == "verified" for fix in each.finding.fixes)
    ]
    yield _apart(
        "Verified fixes that hold in the repro script",
        cured,
        lambda each: _fix_holds(rig, each),
        least=0.95,
    )


def _passes(outcome: Outcome) -> bool:
    return not (outcome.finding or outcome.report.blocking(outcome.case.severity))


def hidden(rig: Rig) -> Iterator[Row]:
    outcomes = _scans(rig, cases.FAULTS, len(cases.FAULTS), noisy=True)
    yield _apart("Faults passed as clear, beside the neighbour", outcomes, _passes, most=0)
    yield _apart("Faults found, beside the neighbour", outcomes, lambda each: each.finding)


def _interval(outcome: Outcome) -> Interval | None:
    """A slowdown below the threshold is no finding; its last timing is in the record all the same."""
    timings = [each.slowdown for each in outcome.report.experiments if each.pattern == "lasting"]
    return outcome.finding.slowdown if outcome.finding else timings[-1] if timings else None


def intervals(rig: Rig) -> Iterator[Row]:
    for factor in cases.FACTORS:
        measured = map(_interval, _scans(rig, [cases.injected(factor)], 10))
        covered = [bool(each and each.low <= factor <= each.high) for each in measured]
        yield _share(f"The interval covers an injected slowdown of {factor}x", covered, least=0.9)


def baseline(rig: Rig) -> Iterator[Row]:
    faulty = [Case("tvm cv2", "demo"), *cases.FAULTS]
    seen = [f"`{case}`" for case in faulty if baselines.before_and_after(rig, case)]
    yield Row("Before and after: faults shown", "; ".join([f"{len(seen)} of {len(faulty)}", *seen]))
    for when, noisy in (("quiet", False), ("beside the neighbour", True)):
        with neighbour() if noisy else contextlib.nullcontext():
            alarms = [
                baselines.before_and_after(rig, case)
                for _ in rig.times(2)
                for case in cases.HEALTHY
            ]
        yield Row(
            f"Before and after: healthy pairs that look slower, {when}",
            f"{sum(alarms)} of {len(alarms)}",
        )


SECTIONS: dict[str, Callable[[Rig], Iterator[Row]]] = {
    section.__name__: section
    for section in (
        field,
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

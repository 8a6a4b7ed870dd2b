"""What a search among settings has shown. The best of many runs is partly luck, so only fresh ones are quoted."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import asdict, replace

from ..engine import stats
from ..model.base import Gap, Severity
from ..model.findings import Cure, Finding, Fix, Measurement, Status
from ..model.record import Record
from ..model.tuning import Gain, Tuning
from ..words import count
from . import gains
from .diagnosis import Diagnosis
from .mechanisms import unexplained
from .ratios import verdict_of
from .settings import as_one
from .thresholds import ERRATIC, SURELY_BETTER, WORTH_A_SETTING


@dataclass(frozen=True)
class Confirmation:
    status: Status
    gain: Gain | None = None
    settled: bool = True


def has_failed(tuning: Tuning, settings: tuple[int, ...]) -> bool:
    """Under these settings, or under some of them."""
    return any(run.failure and set(run.settings) <= set(settings) for run in tuning.runs)


def confirmation(record: Record, tuning: Tuning) -> Confirmation:
    if not tuning.best:
        return Confirmation("ineffective")
    if has_failed(tuning, tuning.best):
        return Confirmation("harmful")
    fresh = [run for run in tuning.runs if run.confirming]
    tuned = [run.reading for run in fresh if run.settings == tuning.best]
    plain = [run.reading for run in fresh if not run.settings][-len(tuned) :]
    looked_at = max(
        (look for look in stats.TUNING_LOOKS if look <= min(len(plain), len(tuned))), default=0
    )
    gain = gains.gain(record, list(zip(plain, tuned))[:looked_at], stats.TUNING_LOOKS)
    if not gain or not gain.ratio:
        return Confirmation("untested", settled=False)
    if gain.ratio.ratio >= WORTH_A_SETTING and gain.ratio.low > SURELY_BETTER:
        return Confirmation("verified", gain)
    if gain.ratio.ratio < (
        SURELY_BETTER if looked_at == min(stats.TUNING_LOOKS) else WORTH_A_SETTING
    ):
        return Confirmation("ineffective", gain)
    return Confirmation("untested", gain, settled=looked_at == max(stats.TUNING_LOOKS))


def _tried(tuning: Tuning) -> set[int]:
    return {index for run in tuning.runs for index in run.settings}


def _effort(tuning: Tuning) -> str:
    return f"{count(len(_tried(tuning)), 'setting')} tried in {count(len(tuning.runs), 'run')}"


def _cause(diagnosis: Diagnosis, fix: Fix) -> Finding | None:
    """The slowdown that a rule saw, if the settings hold one of its own remedies."""
    for finding in diagnosis.faults:
        remedies = [
            each
            for each in diagnosis.candidates(finding)
            if not each.usual and finding.measurements
        ]
        if any(
            each.env.items() <= fix.env.items() and each.first in fix.first and not each.then
            for each in remedies
        ):
            return finding
    return None


def _severity(record: Record, confirmed: Confirmation) -> Severity:
    ratio = confirmed.gain and confirmed.gain.ratio
    is_fault = (
        record.command != "tune"
        and confirmed.status == "verified"
        and ratio
        and verdict_of(ratio) == "slower"
    )
    return "error" if is_fault else "warning"


def _finding(diagnosis: Diagnosis, tuning: Tuning, confirmed: Confirmation) -> Finding:
    ratio, pairs = (confirmed.gain.ratio, confirmed.gain.pairs) if confirmed.gain else (None, 0)
    verified, basis = confirmed.status == "verified", f"{count(pairs, 'pair')} of fresh runs"
    result = f"{ratio} as fast over {basis}" if ratio else "the best so far, and not confirmed"
    remedy = as_one([tuning.settings[index] for index in tuning.best])
    fix = Fix(
        **asdict(remedy),
        status=confirmed.status,
        result=result if verified or not ratio else f"could not tell: {result}",
    )
    finding = _cause(diagnosis, fix) or Finding(
        id=f"{unexplained.NAME}:settings",
        mechanism=unexplained.NAME,
        severity="warning",
        culprit=None,
        title=f"The program {'is' if verified else 'may be'} faster with other settings; no rule says why",
    )
    whole = Measurement(
        victim=None,
        workload="without these settings",
        before_ms=None,
        after_ms=None,
        slowdown=ratio,
    )
    return replace(
        finding,
        severity=_severity(diagnosis.record, confirmed),
        slowdown=ratio if verified else None,
        measurements=[replace(whole, basis=basis)] if verified else [],
        fixes=[fix, *(each for each in finding.fixes if each.result)],
        evidence=[*finding.evidence, _effort(tuning)],
    )


def with_tuning(diagnosis: Diagnosis) -> tuple[list[Finding], Cure | None]:
    """The findings, with the best settings first. `tune` tries no rule's claim, so it keeps those as notes."""
    record, tuning, findings = diagnosis.record, diagnosis.record.tuning, diagnosis.findings
    if record.command == "tune":
        findings = [replace(each, severity="note", fixes=[]) for each in findings]
    confirmed = confirmation(record, tuning) if tuning else Confirmation("ineffective")
    if not tuning or confirmed.status not in ("verified", "untested"):
        return findings, None
    best = _finding(diagnosis, tuning, confirmed)
    others = [each for each in findings if each.id != best.id and each.mechanism != "hot-spot"]
    if confirmed.status == "untested":
        return [best, *others], None
    remains = [each.id for each in others if each.severity != "note"]
    return [best, *others], Cure(
        fixes=best.fixes[:1],
        status="verified",
        cures=[best.id],
        remains=remains,
        gain=confirmed.gain,
    )


def ruled_out(record: Record) -> list[str]:
    tuning = record.tuning
    if (
        not tuning
        or not _tried(tuning)
        or confirmation(record, tuning).status in ("verified", "untested")
    ):
        return []
    return [f"No setting was shown to beat the default: {_effort(tuning)}"]


def gaps(record: Record) -> Iterator[Gap]:
    tuning = record.tuning
    if not tuning:
        return
    status = confirmation(record, tuning).status
    could_hide: Severity = (
        "error" if record.command == "tune" and status != "verified" else "warning"
    )
    plain = [run for run in tuning.runs if not run.settings]
    costs = [gains.cost(run.reading, gains.yardstick_of(record)) for run in plain]
    untried = len(tuning.settings) - len(_tried(tuning))
    if not tuning.settings:
        yield Gap(
            "settings",
            "the program loads no runtime with a known knob; --probe adds your own",
            could_hide,
        )
    elif failure := next((run.failure for run in plain if run.failure), ""):
        yield Gap("settings", f"with none changed, {failure}", could_hide)
    elif status == "untested":
        yield Gap(
            "the best settings",
            "fresh runs did not confirm them; a longer --budget may",
            could_hide,
        )
    elif status != "verified" and costs and max(costs) > ERRATIC * min(costs):
        yield Gap(
            "settings",
            "the program's runs differ too much by themselves to show a gain",
            could_hide,
        )
    if untried and "search" in record.coverage.done and not has_failed(tuning, ()):
        yield Gap(count(untried, "setting"), "not reached within --budget", could_hide)

"""Groups the reports of alike hosts, and finds what differs between the groups."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import asdict

from ..errors import UsageError
from ..model.base import Gap, Interval, Severity
from ..model.differences import KINDS, Comparison, Difference, Group, Kind, LineShift, Shift, Value
from ..model.findings import Finding
from ..model.host import Environment, Host
from ..model.report import FailOn, Outcome, Report
from ..words import file_name
from . import redaction, storage
from .error_text import Scrubber
from .fleet_folder import MISSING, reason_in
from .identity import Identity

Traits = dict[tuple[Kind, str], str]
Gating = Callable[[Report], Report]


class _Finding(Struct):
    id: str
    mechanism: str
    severity: Severity
    slowdown: Interval | None = None
    accepted: str | None = None


class _Slim(Struct):
    """The part of a report that is compared. Decoding skips the rest, which is nearly all of it."""

    verdict: Outcome
    findings: list[_Finding]
    quick: bool = False
    thorough: bool = True
    redacted: bool = False
    host: Host = field(default_factory=Host)
    environment: Environment = field(default_factory=Environment)
    skipped: list[Gap] = []


class _Kind(Struct):
    command: str = "scan"


def files_in(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        inside = (
            sorted([*path.rglob("*.json"), *path.rglob(f"*{MISSING}")])
            if os.path.isdir(path)
            else [path]
        )
        if not inside:
            raise UsageError(f"the folder {path} holds no .json file")
        yield from inside


def _labels(files: Sequence[Path], redact: bool) -> list[str]:
    """Paths from the deepest folder that holds them all. The user chose these names to tell the reports apart."""
    absolute = [os.path.abspath(file) for file in files]
    try:
        shared = os.path.commonpath([os.path.dirname(path) for path in absolute])
    except ValueError:  # different drives
        shared = ""
    paths = [
        path[len(shared) :].lstrip(os.sep) if shared.strip(os.sep) else path for path in absolute
    ]
    return list(map(Identity().without_folders, paths)) if redact else paths


@functools.cache
def _redacted(
    variables: tuple[tuple[str, str], ...], prefixes: tuple[str, ...], host: str
) -> dict[str, str]:
    """Variables are the only free text among the traits. A fleet shares a few sets, so each is redacted once."""
    environment = Environment(variables=dict(variables), prefixes=list(prefixes))
    bare = Report(
        schema_version=1,
        verdict="clear",
        findings=[],
        host=Host(name=host),
        environment=environment,
    )
    return redaction.redact(bare).environment.variables


def _read(path: Path, redact: bool) -> Report:
    slim = storage.load_as(path, _Slim)
    environment = slim.environment
    if redact and not slim.redacted:
        variables = tuple(environment.variables.items())
        host = (
            slim.host.name
            if any(slim.host.name.partition(".")[0] in value for _, value in variables)
            else ""
        )
        environment.variables = _redacted(variables, tuple(environment.prefixes), host)
    return Report(
        schema_version=1,
        verdict=slim.verdict,
        findings=[Finding(culprit=None, **asdict(each)) for each in slim.findings],
        quick=slim.quick,
        thorough=slim.thorough,
        host=slim.host,
        environment=environment,
        skipped=slim.skipped,
    )


def _traits(report: Report) -> Traits:
    """Not the host's name, its load, or which CPUs it was given: those differ between hosts that are alike."""
    host, environment = report.host, report.environment
    versions = environment.requirements | {
        each.package or each.name: each.version for each in environment.libraries
    }
    traits: Traits = {
        ("limit", "CPUs allowed"): str(host.cpus),
        ("limit", "CPUs online"): str(host.online_cpus),
        ("limit", "CPU quota"): f"{host.quota:g}" if host.quota else "none",
        ("version", "Python"): environment.version,
        ("host", "system"): host.system,
        ("host", "processor"): host.processor,
        ("host", "verdict"): report.verdict,
        ("host", "depth"): "quick" if report.quick else "full" if report.thorough else "default",
    }
    traits |= {("finding", each.id): each.severity for each in report.findings}
    traits |= {("variable", name): value for name, value in environment.variables.items()}
    traits |= {("version", name): version or "unknown" for name, version in versions.items()}
    return traits | {
        ("version", each.file): each.version for each in environment.runtimes if each.version
    }


def _difference(kind: Kind, name: str, groups: Sequence[tuple[Group, Traits]]) -> Difference:
    values: dict[str | None, Value] = {}
    for group, traits in groups:
        text = traits.get((kind, name))
        value = values.setdefault(text, Value(text))
        value.reports += len(group.reports)
        value.groups.append(group.number)
    return Difference(kind, name, sorted(values.values(), key=lambda value: -value.reports))


def _tells_apart(cause: Difference, finding: Difference) -> bool:
    """A trait with another value in each of many groups tells everything apart, and so says nothing."""
    without = {number for value in finding.values if value.value is None for number in value.groups}
    if not without or (
        len(cause.values) > 4 and all(len(value.groups) == 1 for value in cause.values)
    ):
        return False
    return all(
        without.isdisjoint(value.groups) or without.issuperset(value.groups)
        for value in cause.values
    )


def _differences(groups: Sequence[tuple[Group, Traits]]) -> list[Difference]:
    keys = sorted(
        {key for _, traits in groups for key in traits},
        key=lambda key: (KINDS.index(key[0]), key[1]),
    )
    differences = [each for key in keys if len((each := _difference(*key, groups)).values) > 1]
    causes = [each for each in differences if each.kind != "finding" and each.name != "verdict"]
    for finding in (each for each in differences if each.kind == "finding"):
        finding.tells_apart = [cause.name for cause in causes if _tells_apart(cause, finding)]
    return differences


def _line_shifts(old: Report, new: Report) -> list[LineShift]:
    """Those whose time changed most come first. An edit moves a line, so its number does not identify it."""
    before, after = (
        {
            (file_name(line.location.file), line.source): line
            for line in sorted(each.lines, key=lambda line: line.total_ms)
        }
        for each in (old, new)
    )
    shifts = [LineShift(before[key], after[key]) for key in before if key in after]
    least = sum(each.old.total_ms + each.new.total_ms for each in shifts) / 200
    shifts = [each for each in shifts if each.old.total_ms + each.new.total_ms >= least]
    return sorted(shifts, key=lambda each: -abs(each.new.total_ms - each.old.total_ms))


def _add_shifts(comparison: Comparison, files: Sequence[Path], redact: bool) -> None:
    """Only two runs of a program have an old and a new; two hosts are only different."""
    if not all(storage.load_as(file, _Kind).command in ("run", "tune") for file in files):
        return
    old, new = (redaction.redact(each) if redact else each for each in map(storage.load, files))
    before, after = _traits(old), _traits(new)
    keys = [(each.kind, each.name) for each in comparison.differences]
    comparison.shifts = [Shift(*key, before.get(key), after.get(key)) for key in keys]
    comparison.lines = _line_shifts(old, new)
    if old.program and new.program:
        comparison.seconds = old.program.seconds, new.program.seconds


def compare(
    paths: Sequence[Path],
    redact: bool = True,
    fail_on: FailOn = "never",
    gate: Gating = lambda report: report,
) -> tuple[Comparison, int]:
    files = list(files_in(paths))
    if len(files) < 2:
        raise UsageError("compare needs at least two reports")
    return compare_files(files, redact, fail_on, gate)


def compare_files(
    given: Sequence[Path], redact: bool, fail_on: FailOn, gate: Gating = lambda report: report
) -> tuple[Comparison, int]:
    """The comparison, and the exit status: the worst that any report gives, unless `fail_on` is never.

    A node that was not scanned is never a pass, and nor is a file that cannot be read.
    """
    labels = dict(zip(given, _labels(given, redact)))
    files = [file for file in given if file.suffix != MISSING]
    shown = Identity().without_folders if redact else str
    missing = {}
    for note in given:
        if note.suffix == MISSING:
            reason = shown(reason_in(note))
            missing[labels[note].removesuffix(MISSING)] = (
                Scrubber().scrub(reason) if redact else reason
            )
    alike: dict[frozenset[object], tuple[Group, Traits]] = {}
    codes = {3} if missing else {0}
    unread: dict[Path, UsageError] = {}
    for file in files:
        try:
            report = gate(_read(file, redact))
        except UsageError as error:
            unread[file] = error
            continue
        traits, new = (
            _traits(report),
            Group(0, report.verdict, [each.id for each in report.findings]),
        )
        group, _ = alike.setdefault(frozenset(traits.items()), (new, traits))
        group.reports.append(labels[file])
        for id, ratio in (
            (each.id, each.slowdown.ratio) for each in report.findings if each.slowdown
        ):
            least, greatest = group.slowdowns.get(id, (ratio, ratio))
            group.slowdowns[id] = min(least, ratio), max(greatest, ratio)
        codes.add(0 if fail_on == "never" else report.exit_code(fail_on))
    files = [file for file in files if file not in unread]
    if unread and len(files) < 2:
        raise next(iter(unread.values()))
    groups = sorted(alike.values(), key=lambda entry: -len(entry[0].reports))
    for number, (group, _) in enumerate(groups, 1):
        group.number = number
    comparison = Comparison(
        1, len(files), [group for group, _ in groups], _differences(groups), missing
    )
    comparison.not_read = [shown(str(error)) for error in unread.values()]
    codes |= {3} if unread else set()
    if len(given) == len(files) == 2:
        _add_shifts(comparison, files, redact)
    return comparison, 1 if 1 in codes else max(codes)

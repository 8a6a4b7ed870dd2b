"""Groups the reports of alike hosts, and finds what differs between the groups."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import asdict

from ..errors import UsageError
from ..model.base import Gap, Interval, Severity
from ..model.costs import Line
from ..model.differences import KINDS, Difference, Differences, Group, Kind, LineShift, Shift, Value
from ..model.findings import Finding
from ..model.host import Environment, Host
from ..model.report import SCHEMA_VERSION, FailOn, Outcome, Report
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
        inside = [path]
        if os.path.isdir(path):
            inside = sorted([*path.rglob("*.json"), *path.rglob(f"*{MISSING}")])
        if not inside:
            raise UsageError(f"the folder {path} holds no .json file")
        yield from inside


def _labels(files: Sequence[Path], redact: bool) -> list[str]:
    """Return each file's path from the deepest folder that holds them all.

    The user chose these names to tell the reports apart.
    """
    absolute = [os.path.abspath(file) for file in files]
    try:
        shared = os.path.commonpath([os.path.dirname(path) for path in absolute])
    except ValueError:  # different drives
        shared = ""
    paths = absolute
    if shared.strip(os.sep):
        paths = [path[len(shared) :].lstrip(os.sep) for path in absolute]
    if not redact:
        return paths
    identity = Identity()
    return [identity.without_folders(path) for path in paths]


@functools.cache
def _redacted(
    variables: tuple[tuple[str, str], ...], prefixes: tuple[str, ...], host: str
) -> dict[str, str]:
    """Redact a report's variables, the only free text among its traits.

    A fleet shares a few sets of them, so each set is redacted once.
    """
    environment = Environment(variables=dict(variables), prefixes=list(prefixes))
    bare = Report(
        schema_version=SCHEMA_VERSION,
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
        short_name = slim.host.name.partition(".")[0]
        names_host = any(short_name in value for _, value in variables)
        host = slim.host.name if names_host else ""
        environment.variables = _redacted(variables, tuple(environment.prefixes), host)
    return Report(
        schema_version=SCHEMA_VERSION,
        verdict=slim.verdict,
        findings=[Finding(culprit=None, **asdict(finding)) for finding in slim.findings],
        quick=slim.quick,
        thorough=slim.thorough,
        host=slim.host,
        environment=environment,
        skipped=slim.skipped,
    )


def _depth(report: Report) -> str:
    if report.quick:
        return "quick"
    return "full" if report.thorough else "default"


def _traits(report: Report) -> Traits:
    """Return what reports are compared by.

    The host's name, its load and which CPUs it was given are left out: they differ between hosts
    that are alike.
    """
    host, environment = report.host, report.environment
    versions: dict[str, str | None] = dict(environment.requirements)
    for library in environment.libraries:
        versions[library.package or library.name] = library.version
    traits: Traits = {
        ("limit", "CPUs allowed"): str(host.cpus),
        ("limit", "CPUs online"): str(host.online_cpus),
        ("limit", "CPU quota"): f"{host.quota:g}" if host.quota else "none",
        ("version", "Python"): environment.version,
        ("host", "system"): host.system,
        ("host", "processor"): host.processor,
        ("host", "verdict"): report.verdict,
        ("host", "depth"): _depth(report),
    }
    for finding in report.findings:
        traits["finding", finding.id] = finding.severity
    for name, value in environment.variables.items():
        traits["variable", name] = value
    for name, version in versions.items():
        traits["version", name] = version or "unknown"
    for runtime in environment.runtimes:
        if runtime.version:
            traits["version", runtime.file] = runtime.version
    return traits


def _difference(kind: Kind, name: str, groups: Sequence[tuple[Group, Traits]]) -> Difference:
    values: dict[str | None, Value] = {}
    for group, traits in groups:
        text = traits.get((kind, name))
        value = values.setdefault(text, Value(text))
        value.reports += len(group.reports)
        value.groups.append(group.number)
    return Difference(kind, name, sorted(values.values(), key=lambda value: -value.reports))


def _tells_apart(cause: Difference, finding: Difference) -> bool:
    """Tell whether the value of `cause` alone says which groups have the finding."""
    without: set[int] = set()
    for value in finding.values:
        if value.value is None:
            without.update(value.groups)
    if not without:
        return False
    # A trait with another value in each of many groups tells everything apart, and so says nothing.
    if len(cause.values) > 4 and all(len(value.groups) == 1 for value in cause.values):
        return False
    return all(
        without.isdisjoint(value.groups) or without.issuperset(value.groups)
        for value in cause.values
    )


def _differences(groups: Sequence[tuple[Group, Traits]]) -> list[Difference]:
    keys: set[tuple[Kind, str]] = set()
    for _, traits in groups:
        keys.update(traits)
    differences = []
    for kind, name in sorted(keys, key=lambda key: (KINDS.index(key[0]), key[1])):
        difference = _difference(kind, name, groups)
        if len(difference.values) > 1:
            differences.append(difference)
    causes = [trait for trait in differences if trait.kind != "finding" and trait.name != "verdict"]
    for trait in differences:
        if trait.kind == "finding":
            trait.tells_apart = [cause.name for cause in causes if _tells_apart(cause, trait)]
    return differences


def _lines_by_text(report: Report) -> dict[tuple[str, str], Line]:
    """Index the lines by file name and text, since an edit changes their numbers.

    Of equal lines, the costliest is kept.
    """
    cheapest_first = sorted(report.lines, key=lambda line: line.total_ms)
    return {(file_name(line.location.file), line.source): line for line in cheapest_first}


def _both_ms(shift: LineShift) -> float:
    return shift.old.total_ms + shift.new.total_ms


def _line_shifts(old: Report, new: Report) -> list[LineShift]:
    """Pair the lines that both runs have. Those whose time changed most come first."""
    before = _lines_by_text(old)
    after = _lines_by_text(new)
    shifts = [LineShift(before[key], after[key]) for key in before if key in after]
    least = sum(map(_both_ms, shifts)) / 200
    shifts = [shift for shift in shifts if _both_ms(shift) >= least]
    return sorted(shifts, key=lambda shift: -abs(shift.new.total_ms - shift.old.total_ms))


def _add_shifts(comparison: Differences, files: Sequence[Path], redact: bool) -> None:
    """Add what changed from the first file to the second, if both are runs of a program.

    Two hosts have no old and new; they are only different.
    """
    if not all(storage.load_as(file, _Kind).command in ("run", "tune") for file in files):
        return
    old, new = map(storage.load, files)
    if redact:
        old, new = redaction.redact(old), redaction.redact(new)
    before, after = _traits(old), _traits(new)
    for difference in comparison.differences:
        key = difference.kind, difference.name
        comparison.shifts.append(Shift(*key, before.get(key), after.get(key)))
    comparison.lines = _line_shifts(old, new)
    if old.program and new.program:
        comparison.seconds = old.program.seconds, new.program.seconds


def _add_slowdowns(group: Group, report: Report) -> None:
    """Widen the group's range of each finding's slowdown to take in the report's."""
    for finding in report.findings:
        if finding.slowdown:
            ratio = finding.slowdown.ratio
            least, greatest = group.slowdowns.get(finding.id, (ratio, ratio))
            group.slowdowns[finding.id] = min(least, ratio), max(greatest, ratio)


def compare(
    paths: Sequence[Path],
    redact: bool = True,
    fail_on: FailOn = "never",
    gate: Gating = lambda report: report,
) -> tuple[Differences, int]:
    files = list(files_in(paths))
    if len(files) < 2:
        raise UsageError("compare needs at least two reports")
    return compare_files(files, redact, fail_on, gate)


def compare_files(
    given: Sequence[Path], redact: bool, fail_on: FailOn, gate: Gating = lambda report: report
) -> tuple[Differences, int]:
    """Compare the reports. Return their differences and the exit status.

    The status is the worst that any report gives, unless `fail_on` is never. A node that was not
    scanned is never a pass, and nor is a file that cannot be read.
    """
    labels = dict(zip(given, _labels(given, redact)))
    files = [file for file in given if file.suffix != MISSING]
    shown = Identity().without_folders if redact else str
    missing = {}
    for note in given:
        if note.suffix == MISSING:
            reason = shown(reason_in(note))
            if redact:
                reason = Scrubber().scrub(reason)
            missing[labels[note].removesuffix(MISSING)] = reason
    alike: dict[frozenset[object], tuple[Group, Traits]] = {}
    codes = {3} if missing else {0}
    unread: dict[Path, UsageError] = {}
    for file in files:
        try:
            report = gate(_read(file, redact))
        except UsageError as error:
            unread[file] = error
            continue
        traits = _traits(report)
        new = Group(0, report.verdict, [finding.id for finding in report.findings])
        group, _ = alike.setdefault(frozenset(traits.items()), (new, traits))
        group.reports.append(labels[file])
        _add_slowdowns(group, report)
        codes.add(0 if fail_on == "never" else report.exit_code(fail_on))
    files = [file for file in files if file not in unread]
    if unread and len(files) < 2:
        raise next(iter(unread.values()))
    groups = sorted(alike.values(), key=lambda entry: -len(entry[0].reports))
    for number, (group, _) in enumerate(groups, 1):
        group.number = number
    comparison = Differences(
        SCHEMA_VERSION, len(files), [group for group, _ in groups], _differences(groups), missing
    )
    comparison.not_read = [shown(str(error)) for error in unread.values()]
    if unread:
        codes.add(3)
    if len(given) == len(files) == 2:
        _add_shifts(comparison, files, redact)
    return comparison, 1 if 1 in codes else max(codes)

"""The settings worth trying on a program: every knob of what it loads, suspected or not."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..interventions import Variant
from ..interventions.variants import is_usual, key_of, marked, setup_of, variables
from ..model.host import OPENMP, Library
from ..model.record import Record
from ..model.watch import Watch
from . import allocators, devices, load
from .diagnosis import Diagnosis
from .knobs import BIND_WORDS, NO_SPIN, SPIN_WORDS, THREAD_WORDS, Knobs, is_in_force, unbinding
from .mechanisms import denormals
from .outcomes import program_failure
from .questions import minimised_by
from .suspicions import can_be_tried
from .thresholds import WORTH_SEARCHING

_WAITING = "waiting"
_SUGGESTED = 3  # of each finding's own candidates


class Setting(NamedTuple):
    variant: Variant
    group: str = ""  # those of a group are also tried all at once
    is_varied: bool = False  # the user asked for it, and it is tried with each group too


def _thread_counts(record: Record) -> list[int]:
    """Return one, a share for each worker, and halves; and all, if a pool may have miscounted."""
    host = record.host
    callers = sorted(map(load.callers, load.busy(record.watch or Watch())))
    workers = max(callers[len(callers) * 3 // 4], 1) if callers else 1
    counts = {1, *(host.thread_budget(parts) for parts in (2, 4, workers))} - {host.cpus}
    was_limited = any("THREADS" in name for name in record.environment.variables)
    if was_limited or host.thread_budget() < host.online_cpus:
        counts.add(host.thread_budget())
    return sorted(counts)


def _of_runtimes(record: Record, counts: list[int]) -> Iterator[Setting]:
    knobs = Knobs(record, [library.name for library in record.environment.libraries])
    for count in counts:
        for limit in knobs.runtime_limits(count):
            yield Setting((limit,), f"{count} threads")
    for kind in knobs.runtimes:
        yield Setting(variables(NO_SPIN.get(kind, {})), _WAITING)
    if set(OPENMP).intersection(knobs.runtimes):
        yield Setting(variables({"OMP_WAIT_POLICY": "ACTIVE"}))
        yield Setting(unbinding(record) or variables({"OMP_PROC_BIND": "true"}))
    if "mkl" in knobs.runtimes:
        for layer in ("GNU", "TBB"):
            yield Setting(variables({"MKL_THREADING_LAYER": layer}))


def _of_library(record: Record, library: Library, counts: list[int]) -> Iterator[Setting]:
    knobs = Knobs(record, [library.name])
    for name, values in library.variants.items():
        yield from (Setting(variables({name: value})) for value in values)
    for count in counts:
        discovered = knobs.discovered(THREAD_WORDS, str(count))
        for variant in [*knobs.own("threads", count), *discovered]:
            yield Setting(marked(variant, knob=f"{library.name}'s threads"), f"{count} threads")
    for variant in [*knobs.own("spin"), *knobs.discovered(SPIN_WORDS, "0")]:
        yield Setting(marked(variant, knob=f"{library.name}'s waiting"), _WAITING)
    for purpose in sorted(
        library.purposes - {"threads", "spin", devices.MEMORY, devices.FORK, denormals.NAME}
    ):
        for count in counts or [1]:
            yield from map(Setting, knobs.own(purpose, count))
    yield from map(Setting, knobs.discovered(BIND_WORDS, "0"))


def _is_a_setting(candidate: Variant) -> bool:
    """The search builds blocks of variables itself, and threadpoolctl only repeats a variable."""
    setup = setup_of(candidate)
    if setup.anchored or setup.command or "threadpoolctl" in setup.first:
        return False
    return len(setup.env) < 2 and not is_usual(candidate)


def _suggested(diagnosis: Diagnosis) -> Iterator[Variant]:
    """`run --verify` has tried the cures of its suspicions. No search changes the numbers."""
    record = diagnosis.record
    for finding in diagnosis.findings:
        if not finding.wastes and finding.severity != "note" and finding.measurements:
            yield from list(filter(_is_a_setting, diagnosis.candidates(finding)))[:_SUGGESTED]
        elif finding.wastes and record.command == "tune" and finding.mechanism != denormals.NAME:
            yield from filter(can_be_tried, diagnosis.candidates(finding))
    if minimised_by(record) == "memory":
        yield from allocators.cures(record, "memory")


def _busiest_first(record: Record) -> list[Library]:
    seconds = Counter[str | None]()
    for site in (record.watch or Watch()).sites:
        seconds[site.library] += 0 if site.imports else round(1000 * site.total)
    return sorted(record.environment.libraries, key=lambda library: -seconds[library.name])


def settings_of(diagnosis: Diagnosis, varied: Sequence[Variant] = ()) -> list[Setting]:
    """The user's own come first, then those that a rule points at, then the busiest library's."""
    record, counts = diagnosis.record, _thread_counts(diagnosis.record)
    found: list[Setting] = []
    for library in _busiest_first(record):
        found += _of_library(record, library, counts)
    found += _of_runtimes(record, counts)
    suggested = list(_suggested(diagnosis))
    first: dict[object, Setting] = {}
    asked = [Setting(variant, is_varied=True) for variant in varied]
    for setting in [*asked, *found, *map(Setting, suggested)]:
        if not is_usual(setting.variant) and not is_in_force(record, setting.variant):
            first.setdefault(key_of(setting.variant), setting)
    suspected = set(map(key_of, [*varied, *suggested]))
    return sorted(first.values(), key=lambda setting: key_of(setting.variant) not in suspected)


def is_worth_searching(diagnosis: Diagnosis) -> bool:
    """Tell whether the program works, spends real time in libraries, and has no cure yet."""
    record, watch = diagnosis.record, diagnosis.record.watch or Watch()
    if not record.program or not record.program.objective or not watch.succeeded:
        return False
    errors = [finding for finding in diagnosis.faults if finding.severity == "error"]
    has_other_fault = any(not finding.measurements for finding in errors)
    if program_failure(record) or record.combination or has_other_fault:
        return False
    in_calls = sum(site.total for site in watch.sites if site.library and not site.imports)
    in_pools = load.seconds(filter(load.helpers, watch.windows))
    return max(in_calls, in_pools) >= WORTH_SEARCHING and bool(settings_of(diagnosis))

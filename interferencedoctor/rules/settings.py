"""The settings worth trying on a program: every knob of what it loads, whether or not a rule suspects it."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ..model.host import Library
from ..model.record import Record
from ..model.scenario import Remedy
from ..model.tuning import Setting
from ..model.watch import Watch
from . import devices, load
from .diagnosis import Diagnosis
from .knobs import NO_SPIN, Knobs, is_in_force, unbinding
from .thresholds import WORTH_SEARCHING

WAITING = "waiting"
_SUGGESTED = 3  # of each finding's own remedies


def _thread_counts(record: Record) -> list[int]:
    """One, a share for each worker, and halves. All the CPUs is the default, unless a pool may have miscounted."""
    host, windows = record.host, load.busy(record.watch or Watch())
    workers = sorted(map(load.callers, windows))[len(windows) * 3 // 4] if windows else 1
    counts = {1, *(host.thread_budget(parts) for parts in (2, 4, max(workers, 1)))} - {host.cpus}
    was_limited = any("THREADS" in name for name in record.environment.variables)
    if was_limited or host.thread_budget() < host.online_cpus:
        counts.add(host.thread_budget())
    return sorted(counts)


def _variable(name: str, value: str, group: str = "") -> Setting:
    return Setting(name, Remedy(env={name: value}), group)


def _of_runtimes(record: Record, counts: list[int]) -> Iterator[Setting]:
    knobs = Knobs(record, [library.name for library in record.environment.libraries])
    for count in counts:
        yield from (
            _variable(name, str(count), f"{count} threads") for name in knobs.runtime_limits(count)
        )
    for kind in filter(NO_SPIN.__contains__, knobs.runtimes):
        yield Setting("+".join(NO_SPIN[kind]), Remedy(env=NO_SPIN[kind]), WAITING)
    if {"gomp", "kmp"}.intersection(knobs.runtimes):
        yield _variable("OMP_WAIT_POLICY", "ACTIVE")
        unbound = unbinding(record)
        yield Setting("binding", unbound if unbound.env else Remedy(env={"OMP_PROC_BIND": "true"}))
    if "mkl" in knobs.runtimes:
        yield from (_variable("MKL_THREADING_LAYER", layer) for layer in ("GNU", "TBB"))


def _of_library(record: Record, library: Library, counts: list[int]) -> Iterator[Setting]:
    knobs = Knobs(record, [library.name])
    for name, values in library.variants.items():
        yield from (_variable(name, value) for value in values)
    for count in counts:
        for remedy in [*knobs.own("threads", count), *knobs.discovered("THREADS", str(count))]:
            yield Setting(f"{library.name}'s threads", remedy, f"{count} threads")
    for remedy in [*knobs.own("spin"), *knobs.discovered("SPIN|BLOCKTIME|BUSY|ACTIVE_WAIT", "0")]:
        yield Setting(f"{library.name}'s waiting", remedy, WAITING)
    purposes = library.purposes - {"threads", "spin", devices.MEMORY, devices.FORK}
    others = [
        remedy
        for purpose in sorted(purposes)
        for count in counts or [1]
        for remedy in knobs.own(purpose, count)
    ]
    for remedy in [*others, *knobs.discovered("BIND|AFFINITY|(^|_)PIN", "0")]:
        yield Setting("+".join(remedy.env) or remedy.first, remedy)


def _suggested(diagnosis: Diagnosis) -> Iterator[Setting]:
    """Not blocks of variables, which the search builds itself; nor threadpoolctl, which only repeats a variable."""
    for finding in diagnosis.faults:
        portable = [
            each for each in diagnosis.candidates(finding) if not (each.then or each.command)
        ]
        for remedy in portable[:_SUGGESTED] if finding.measurements else ():
            if len(remedy.env) < 2 and "threadpoolctl" not in remedy.first:
                yield Setting("+".join(remedy.env) or remedy.first, replace(remedy, budget=False))


def settings_of(diagnosis: Diagnosis) -> list[Setting]:
    record, counts = diagnosis.record, _thread_counts(diagnosis.record)
    found = list(_of_runtimes(record, counts))
    for library in record.environment.libraries:
        found += _of_library(record, library, counts)
    unique: dict[object, Setting] = {}
    for setting in [*found, *_suggested(diagnosis)]:
        if not setting.remedy.usual and not is_in_force(record, setting.remedy):
            unique.setdefault(setting.remedy.key, setting)
    return list(unique.values())


def is_worth_searching(diagnosis: Diagnosis) -> bool:
    """Whether the program works, spends real time in native libraries, and has no cure and no other kind of fault."""
    record, watch = diagnosis.record, diagnosis.record.watch or Watch()
    calls = [site for site in watch.sites if site.library and not site.imports]
    at_work = max(
        sum(site.total for site in calls), load.seconds(filter(load.helpers, watch.windows))
    )
    has_other_fault = any(
        each.severity == "error" and not each.measurements for each in diagnosis.faults
    )
    if not watch.succeeded or record.combination or has_other_fault:
        return False
    return at_work >= WORTH_SEARCHING and bool(settings_of(diagnosis))


def conflict(first: Setting, second: Setting) -> bool:
    variables = second.remedy.env
    return first.knob == second.knob or any(
        variables.get(name, to) != to for name, to in first.remedy.env.items()
    )


def as_one(settings: Sequence[Setting]) -> Remedy:
    remedies = [setting.remedy for setting in settings]
    env = {name: value for remedy in remedies for name, value in remedy.env.items()}
    return Remedy(env=env, first="\n".join(remedy.first for remedy in remedies if remedy.first))

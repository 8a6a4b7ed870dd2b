"""The variables that the user, or the user's own code, set for the libraries that hold the time."""

from collections.abc import Iterator

from ..engine.arms import trials_with
from ..interventions import Variant
from ..interventions.variants import marked, variables
from ..model.code import by_function, is_interpreter, time_in
from ..model.record import Record
from ..model.trial import PROGRAM
from ..model.watch import Watch
from ..words import count, listed
from . import load, native
from .knobs import BIND_WORDS, SPIN_WORDS, THREAD_WORDS, has_word
from .suspicions import Suspicion, suspect, timed_at
from .thresholds import MOSTLY
from .undoing import undoing
from .wording import own_setting

_MECHANISMS = {
    "thread-count": f"{THREAD_WORDS}|THREAD_LIMIT|PARALLELISM",
    "affinity": f"{BIND_WORDS}|PLACES",
    "spin": f"{SPIN_WORDS}|WAIT_POLICY|THREAD_TIMEOUT",
}
_MOST = 3  # suspicions
_OTHER_CODE = 0.5  # two runs that did less of their work in the same functions ran other code


def _without(record: Record, names: list[str]) -> Variant:
    variant = variables(dict.fromkeys(name for name in names if not own_setting(record, name)))
    for name in names:
        if change := own_setting(record, name):
            note = f"or simply remove {change.location}"
            variant += marked(undoing(record, [change]), note=note)
    return variant


def _only_python(record: Record, library: str) -> list[str]:
    work = native.doing(record.watch or Watch(), "work")
    in_python = time_in(code for code in work if is_interpreter(code.object))
    if (
        not work
        or in_python < MOSTLY * time_in(work)
        or any(code.library == library for code in work)
    ):
        return []
    share, title = in_python / time_in(work), record.environment.title(library)
    return [f"{share:.0%} of the work is in the interpreter, and none in {title}'s native code"]


def _other_code(record: Record, library: str, cure: Variant) -> list[str]:
    """Say how the code differs, if a watched run with the cure ran other code.

    That run may be over too soon to be sampled. Then the slow run's own code has to tell.
    """
    watch = record.watch or Watch()
    trials = trials_with(record.trials, PROGRAM, cure)
    cured = next((trial.watch for trial in trials if trial.is_watched), None)
    if not cured:
        return []
    works = [native.doing(one, "work") for one in (watch, cured)]
    if not all(works):
        return _only_python(record, library)
    if native.overlap(watch, cured) >= _OTHER_CODE:
        return []
    before, after = (by_function(work)[0][0] for work in works)
    return [f"The most time is in {before}; without the variable, in {after}"]


def _suspicion(record: Record, library: str, kind: str, names: list[str]) -> Suspicion:
    watch, title = record.watch or Watch(), record.environment.title(library)
    cure, named = _without(record, names), listed(names)
    other_code = _other_code(record, library, cure) if kind == "environment" else []
    change = next(filter(None, (own_setting(record, name) for name in names)), None)
    setter = "your code sets" if change else "the program inherits"
    finding = suspect(
        "slow-backend" if other_code else kind,
        "+".join(names),
        "time",
        f"{title} holds much of the time, and reads {named}, which {setter}",
        other_code,
        culprit=None,
        site=native.line_of(watch, library),
    )
    finding.victims = [library]
    if kind != "environment":  # such a variable may choose between native code and Python
        finding = timed_at(finding, native.line_of(watch, library))
    if change:
        finding.location, finding.trigger = change.location, change.step
    if kind == "thread-count":
        idle = count(round(load.idle_cpus(record), 1), "CPU")
        finding.evidence.append(f"The program leaves {idle} idle while it works")
    effect = f"gives {title} a slower backend" if other_code else f"slows {title}"
    if kind == "thread-count":
        effect = f"holds {title} to too few threads"
    return Suspicion(finding, [cure], f"{named}, which {setter}, {effect}", kind == "thread-count")


def _kind(name: str) -> str:
    kinds = (kind for kind, words in _MECHANISMS.items() if has_word(name, words))
    return next(kinds, "environment")


def suspicions(record: Record) -> Iterator[Suspicion]:
    """Those of one kind go together: without one limit on threads, the next would take over."""
    groups: dict[tuple[str, str], tuple[str, list[str]]] = {}
    for library in record.environment.libraries:
        for name in library.reads:
            kind = _kind(name)
            _, names = groups.setdefault((kind, name * (kind == "environment")), (library.name, []))
            names += [] if name in names else [name]
    for (kind, _), (reader, names) in list(groups.items())[:_MOST]:
        if kind != "thread-count" or load.has_idle_cpus(record):
            yield _suspicion(record, reader, kind, sorted(names))

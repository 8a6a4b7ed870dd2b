"""A library changed another's thread count."""

from collections.abc import Iterator

from ...interventions import Variant
from ...interventions.variants import marked, variables
from ...model.findings import Experiment, Finding
from ...model.record import Record
from ...model.timing import Conditions
from ...model.watch import Watch
from .. import counts, wording
from ..knobs import Knobs, after, import_first
from ..mechanism import Evidence, Mechanism
from ..undoing import undoings
from ..victims import MOST_VICTIMS, line_experiment, once_a_line, work_after

NAME = "thread-count"


def _counts(experiment: Experiment) -> tuple[int, int]:
    """Return the thread counts before and after: as the victim reports them, or else as seen."""
    before, now = experiment.before or Conditions(), experiment.after
    if before.threads and now.threads:
        return before.threads, now.threads
    return before.working, min(now.working, before.working)


def explains(experiment: Experiment, record: Record) -> bool:
    before, now = _counts(experiment)
    return experiment.pattern == "lasting" and 0 < now != before


def observe(record: Record, earlier: list[Experiment]) -> list[Experiment]:
    seen = [change for change in record.changes if change.kind == "count"]
    last = {(change.pid, change.subject): change for change in seen}
    found = []
    for change in counts.changes(record):
        if counts.is_raised(change) or last[change.pid, change.subject].after != change.after:
            continue
        before = Conditions(threads=counts.number(change.before))
        now = Conditions(threads=counts.number(change.after))
        later = work_after(record.watch or Watch(), change)
        sites = [site for site in later if site.library == change.subject]
        found += [line_experiment(change, site, before, now, True) for site in sites[:MOST_VICTIMS]]
    return once_a_line(found)


def findings(evidence: Evidence) -> Iterator[Finding]:
    record, title = evidence.record, evidence.record.environment.title
    for finding, lead in wording.from_slowdowns(NAME, evidence.slowed):
        before, now = _counts(lead)
        culprit = wording.culprit_title(record, finding.culprit)
        finding.title = f"{culprit} changes {title(lead.victim)}'s thread count"
        finding.evidence = [f"{title(lead.victim)}'s threads {before} -> {now}"]
        variables = wording.changes_by_owner(record, "variable").get(finding.culprit, [])
        finding.evidence += [
            f"It sets {change.subject}={change.after}"
            for change in variables
            if "THREAD" in change.subject
        ]
        yield finding
    yield from _of_gil(record)
    by_owner = wording.grouped(counts.changes(record), lambda change: change.owner)
    for owner, changes in by_owner.items():
        first = max(changes, key=counts.is_raised)
        lines = [
            f"{title(change.subject)}'s threads {change.before} -> {change.after}"
            for change in changes
        ]
        headline = f"{title(owner)} changes {title(first.subject)}'s thread count"
        # A raised count undoes a limit, which hurts as soon as workers share the host.
        finding = wording.from_change(
            NAME, "warning" if counts.is_raised(first) else "note", first, headline, lines
        )
        finding.victims = list(dict.fromkeys(change.subject for change in changes))
        yield finding


def _of_gil(record: Record) -> Iterator[Finding]:
    for owner, (change, *_) in wording.changes_by_owner(record, "gil").items():
        culprit = wording.culprit_title(record, owner)
        title = f"{culprit} turns the GIL back on, so Python's threads run one at a time"
        finding = wording.from_change(
            NAME, "warning", change, title, ["The GIL was off until that step"]
        )
        finding.advice = ["Install a release of it that supports free threading."]
        yield finding


def candidates(finding: Finding, evidence: Evidence) -> Iterator[Variant]:
    record, knobs = evidence.record, Knobs.of(finding, evidence.record)
    if finding.culprit in wording.changes_by_owner(record, "gil") and not finding.measurements:
        note = "at your own risk: it has not declared itself safe without the GIL"
        yield marked(variables({"PYTHON_GIL": "0"}), note=note)
        return
    yield from undoings(record, finding.culprit, ["variable"])
    changes = [
        change
        for change in counts.changes(record)
        if change.owner == finding.culprit and counts.number(change.before)
    ]
    if changes:
        change = max(changes, key=counts.is_raised)
        threads = counts.number(change.before)
        if counts.is_raised(change):
            yield from knobs.own("threads", threads)
        yield from knobs.own(NAME)
        yield from counts.settings_back(record, change)
        yield after(
            change, f"from threadpoolctl import threadpool_limits\nthreadpool_limits({threads})"
        )
    yield import_first(record, finding.victims)
    yield import_first(record, [finding.culprit] if finding.culprit else [])


MECHANISM = Mechanism(
    name=NAME,
    order=40,
    observe=observe,
    explains=explains,
    findings=findings,
    candidates=candidates,
)

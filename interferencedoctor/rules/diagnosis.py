"""Applies every mechanism's rule to a record, and ranks the findings."""

from collections.abc import Hashable, Iterable

from ..engine.thresholds import SLOWER
from ..interventions import Variant
from ..interventions.variants import is_usual, key_of, setup_of, unique
from ..model.base import SEVERITIES
from ..model.findings import LOOK_ALIKES, Experiment, Finding
from ..model.record import Record
from . import suspicions
from .experiments import experiments, explaining, is_plainly_above
from .failures import failures
from .knobs import is_in_force
from .mechanism import Evidence
from .mechanisms import MECHANISMS
from .suspicions import Suspicion


def _shows_harm(experiment: Experiment) -> bool:
    """Tell whether an experiment can support a finding.

    It must be slower, or perhaps slower where the state speaks for itself, which is a warning.
    """
    if experiment.stage == "screen" and not experiment.accuses:
        # A lone pair names a further victim only with room to spare.
        return experiment.verdict == "slower" and is_plainly_above(experiment, SLOWER)
    if experiment.verdict == "inconclusive":
        return experiment.stage == "observed" or experiment.pattern in ("lasting", "quota")
    return experiment.verdict == "slower"


def _rank(finding: Finding) -> tuple[int, bool, float]:
    """Rank a finding by its severity, and then by its harm."""
    severity = SEVERITIES.index(finding.severity)
    if finding.mechanism in LOOK_ALIKES:
        return severity, True, MECHANISMS[finding.mechanism].last_resort
    if finding.slowdown:
        return severity, False, -finding.slowdown.ratio
    if finding.severity == "error" or finding.fails:
        # A crash or a wrong number is worse than any slowdown.
        return severity, False, -float("inf")
    return severity, False, 0


def _touched(variants: Iterable[Variant]) -> set[Hashable]:
    """Return the variables that some fixes set to any value, and their other changes."""
    touched: set[Hashable] = set()
    for variant in variants:
        touched.update(setup_of(variant).env, key_of(variant))
    return touched


class Diagnosis:
    """What the rules make of a record, before any fix is considered."""

    def __init__(self, record: Record, judged: list[Experiment] | None = None) -> None:
        self.record = record
        self.experiments = experiments(record) if judged is None else judged
        self.failures = failures(record)
        harmful = filter(_shows_harm, self.experiments)
        self._slowed = [(explaining(experiment, record), experiment) for experiment in harmful]
        self.suspicions: dict[str, Suspicion] = {}  # by id; those that trials refuted too
        self.findings = self._findings()

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity != "note"]

    def evidence(self, mechanism: str) -> Evidence:
        slowed = [experiment for name, experiment in self._slowed if name == mechanism]
        return Evidence(self.record, self.experiments, self.failures, slowed)

    def _findings(self) -> list[Finding]:
        found: dict[str, Finding] = {}
        for name, mechanism in MECHANISMS.items():
            for finding in mechanism.findings(self.evidence(name)):
                if finding.id not in found or (finding.fails and not found[finding.id].fails):
                    found[finding.id] = finding
        self._add_suspicions(found)
        ranked = sorted(found.values(), key=lambda finding: (_rank(finding), not finding.fails))
        specific = [finding for finding in ranked if not MECHANISMS[finding.mechanism].last_resort]
        answered = any(
            finding.severity != "note" or finding.fails or finding.mechanism in LOOK_ALIKES
            for finding in specific
        )
        return specific if answered and self.record.command in ("run", "tune", "bisect") else ranked

    def _add_suspicions(self, found: dict[str, Finding]) -> None:
        """One change is one finding, so a suspicion gives way to whatever has offered its cure."""
        watch = self.record.watch
        if not watch or self.failures or self.record.command == "bisect":
            return
        faults = [finding for finding in found.values() if finding.severity != "note"]
        offered = _touched(variant for fault in faults for variant in self.candidates(fault))
        for name, mechanism in MECHANISMS.items():
            for suspicion in mechanism.suspicions(self.evidence(name)):
                id, cures = suspicion.finding.id, suspicions.cures_of(self.record, suspicion)
                if id in found or id in self.suspicions or offered & _touched(cures[:1]):
                    continue
                self.suspicions[id] = suspicion
                if finding := suspicions.settled(self.record, suspicion):
                    found[id] = finding
                    offered |= _touched(cures if finding.severity != "note" else [])

    def is_unmeasured(self, finding: Finding) -> bool:
        """Tell whether a scan timed the harm and did not prove it, so that no fix can be judged."""
        timed = finding.scenario and finding.scenario.control
        proved = [experiment.scenario for experiment in self.experiments if experiment.proved]
        return bool(timed) and finding.scenario not in proved

    def candidates(self, finding: Finding) -> list[Variant]:
        """Return them narrowest first and the usual advice last, less any that is in force."""
        if finding.wastes:
            return suspicions.cures_of(self.record, self.suspicions[finding.id])
        mechanism = MECHANISMS[finding.mechanism]
        proposed = unique(mechanism.candidates(finding, self.evidence(mechanism.name)))
        return sorted((one for one in proposed if not is_in_force(self.record, one)), key=is_usual)

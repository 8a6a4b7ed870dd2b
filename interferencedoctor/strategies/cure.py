"""Tries each finding's candidates, narrowest first, and then the smallest set of cures together."""

import dataclasses

from ..engine.engine import Engine
from ..engine.question import Question
from ..interventions import Variant
from ..interventions.variants import conflict, has_code, is_usual, key_of, setup_of
from ..model.base import Severity
from ..model.findings import Finding
from ..model.report import at_least
from ..rules import package_leads, suspicions
from ..rules.diagnosis import Diagnosis
from ..rules.fix_questions import fix_question
from ..rules.fixes import Tried, combined, fix_of, is_costly, to_combine, tried, tries_alternatives
from ..rules.mechanisms import MECHANISMS
from .proposals import Versions, nearest_first, no_versions

_MOST_CANDIDATES = 8


def _briefly(question: Question) -> Question:
    """For what only rounds a finding off: its workers stop at the first look."""
    if not question.scenario:
        return question
    return dataclasses.replace(question, effort=dataclasses.replace(question.effort, most_rounds=0))


def _all_at_once(usual: list[Variant]) -> list[Variant]:
    """The common advice is tried to show that it fails, which one process can show for all."""
    together = tuple(intervention for variant in usual for intervention in variant)
    return [together] if together and not setup_of(together).anchored else usual


def _drawbacks(cure: Tried) -> tuple[bool, bool]:
    """A cost to the culprit is worse than code in the middle of the program."""
    variant, comparison = cure
    return is_costly(comparison), bool(setup_of(variant).anchored)


class Cure:
    def __init__(self, engine: Engine, versions: Versions = no_versions) -> None:
        self._engine, self._record, self._versions = engine, engine.record, versions

    def pending(self, level: Severity) -> list[str]:
        """Return the ids of the findings at or above this level that are still to be cured."""
        diagnosis = Diagnosis(self._record)
        findings = [finding for finding in diagnosis.faults if at_least(finding.severity, level)]
        return [finding.id for finding in findings if self._can_try(diagnosis, finding)]

    def _can_try(self, diagnosis: Diagnosis, finding: Finding) -> bool:
        record = self._record
        if finding.wastes or diagnosis.is_unmeasured(finding) or record.trials_for(finding.id):
            return False
        if record.watch:
            return not finding.fails  # that takes the search of cure_failure.py
        return bool(finding.scenario) and (record.thorough or finding.mechanism != "fork")

    def _cures(self, diagnosis: Diagnosis, finding: Finding) -> list[Tried]:
        """Leave out one that could break a program, if it was tried only on a scan's probe."""
        cures = [result for result in tried(diagnosis, finding) if result[1].is_cure]
        return [cure for cure in cures if self._record.watch or not fix_of(cure[0]).hazard]

    def cure(self, id: str) -> None:
        diagnosis = Diagnosis(self._record)
        finding = next(finding for finding in diagnosis.faults if finding.id == id)
        candidates = [one for one in diagnosis.candidates(finding) if not setup_of(one).command]
        specific = [one for one in candidates if not is_usual(one)][:_MOST_CANDIDATES]
        if self._record.watch:
            self._cure_program(finding, specific)
        else:
            usual = [one for one in candidates if is_usual(one) and finding.measurements]
            self._cure_workers(diagnosis, finding, specific, usual)
            self._cure_by_packages(diagnosis, finding)

    def follow_suspicions(self) -> None:
        """Try each plain sign of waste, and the faint ones for as long as nothing is cured."""
        suspected = [finding for finding in Diagnosis(self._record).findings if finding.wastes]
        for finding in suspected:
            diagnosis = Diagnosis(self._record)
            is_due = finding.severity != "note" or not self._has_cure(diagnosis)
            is_standing = finding.id in diagnosis.suspicions
            if is_due and is_standing and suspicions.can_be_measured(self._record, finding):
                self._follow(finding, diagnosis.candidates(finding))

    def _has_cure(self, diagnosis: Diagnosis) -> bool:
        return any(self._cures(diagnosis, finding) for finding in diagnosis.faults)

    def _follow(self, finding: Finding, candidates: list[Variant]) -> None:
        question = fix_question(self._record, finding)
        for candidate in filter(suspicions.can_be_tried, candidates):
            if self._engine.confirm(question, [candidate])[0].is_cure:
                if finding.mechanism == "environment":  # the code that it then runs may say why
                    self._engine.run_once(
                        dataclasses.replace(question, mode="observed"), [candidate]
                    )
                return

    def _cure_by_packages(self, diagnosis: Diagnosis, finding: Finding) -> None:
        """A download is the last resort, and only for a scan's worker that fails."""
        scenario = finding.scenario
        if not scenario or scenario.kind != "failure" or self._cures(diagnosis, finding):
            return
        leads = diagnosis.candidates(finding)
        if finding.mechanism in ("import-order", "duplicate-runtime"):
            leads += package_leads.of_libraries(self._record, scenario.treatment.libraries[::-1])
        question = fix_question(self._record, finding)
        for variant in nearest_first(leads, self._versions):
            if self._engine.confirm(question, [variant])[0].is_cure:
                return

    def _cure_program(self, finding: Finding, candidates: list[Variant]) -> None:
        """Runs are dear, so stop at the first cure, or once the cause is shown to do no harm."""
        question = fix_question(self._record, finding)
        for candidate in candidates:
            (comparison,) = self._engine.confirm(question, [candidate])
            is_gone = comparison.effect and not comparison.fault_remains
            if comparison.is_cure or (is_gone and comparison.verdict in ("same", "unknown")):
                return

    def _cure_workers(
        self, diagnosis: Diagnosis, finding: Finding, waiting: list[Variant], usual: list[Variant]
    ) -> None:
        """Give the worst slowdown a choice between a variable and code.

        A scan that is not thorough does so only where the first cure costs the culprit.
        """
        question = fix_question(self._record, finding)
        worst = [other for other in diagnosis.faults if other.measurements][:1]
        has_choice = finding in worst and not MECHANISMS[finding.mechanism].budget
        wanted = 2 if has_choice and tries_alternatives(self._record) else 1
        usual = usual if self._record.thorough else _all_at_once(usual)
        self._engine.confirm(_briefly(question), waiting[:wanted] + usual, keeps_workers=True)
        cures: list[Tried] = []
        for index, candidate in enumerate(waiting):
            is_alike = any(has_code(cure) == has_code(candidate) for cure, _ in cures)
            if index < wanted or (len(cures) < wanted and not is_alike):
                self._engine.confirm(_briefly(question) if cures else question, [candidate])
                cures = self._cures(diagnosis, finding)
            if has_choice and any(is_costly(comparison) for _, comparison in cures):
                wanted = 2
        self._engine.release(question, usual)

    def _holds(self, diagnosis: Diagnosis, finding: Finding, briefly: bool = False) -> bool:
        """Tell whether the combination so far cures a finding."""
        question, together = combined(diagnosis, finding)
        (comparison,) = self._engine.confirm(
            _briefly(question) if briefly else question, [together]
        )
        return comparison.is_cure

    def combine(self) -> None:
        """A cure joins the set only if those before it leave its finding standing."""
        diagnosis, chosen = Diagnosis(self._record), self._record.combination
        best = []
        for finding in to_combine(diagnosis):
            if cures := [] if finding.fails else self._cures(diagnosis, finding):
                best.append((finding, min(cures, key=_drawbacks)[0]))
        best.sort(key=lambda pair: not MECHANISMS[pair[0].mechanism].budget)
        fixed: list[str | None] = []  # culprits whose lesser faults may go with one that is cured
        for finding, cure in best:
            keys = set(map(key_of, chosen))
            if key_of(cure) in keys or any(conflict(cure, other) for other in chosen):
                continue
            is_offered = any(key_of(one) in keys for one in diagnosis.candidates(finding))
            may_be_cured = finding.culprit in fixed or is_offered
            if may_be_cured and self._holds(diagnosis, finding, briefly=True):
                continue
            chosen.append(cure)
            if finding.severity == "error" or MECHANISMS[finding.mechanism].budget:
                fixed.append(finding.culprit)
        for finding, _ in best:
            self._holds(diagnosis, finding)

"""Tries each finding's remedies in rounds until the judge can grade them, and then the smallest set together."""

import logging
from typing import Protocol

from ..engine import stats
from ..model.base import Severity
from ..model.findings import Finding, Fix
from ..model.record import Record, Trial
from ..model.report import at_least
from ..model.scenario import Remedy
from ..progress import Progress
from ..rules.diagnosis import Diagnosis
from ..rules.fixes import combined_trial, to_combine, trials_of, tried
from ..rules.grading import grade, is_crowd
from ..words import count

_log = logging.getLogger(__name__)
_MOST_REMEDIES = 8


class Subject(Protocol):
    def can_try(self, finding: Finding) -> bool: ...

    def add_round(self, finding: Finding, trials: list[Trial]) -> None:
        """Adds a round to each trial. They share whatever runs without a remedy."""

    def release(self, finding: Finding, trial: Trial) -> None:
        """The trial needs its processes no longer."""


def _all_at_once(usual: list[Remedy]) -> list[Remedy]:
    """The common advice is tried to show that it fails, which one process can show as well as several."""
    if len(usual) < 2 or any(each.then for each in usual):
        return usual
    env = {name: value for each in usual for name, value in each.env.items()}
    first = "\n".join(each.first for each in usual if each.first)
    return [
        Remedy(
            env=env,
            first=first,
            note="; ".join(each.note for each in usual if each.note),
            usual=True,
        )
    ]


def _drawbacks(fix: Fix) -> tuple[bool, bool]:
    """A cost to the culprit is worse than code in the middle of the program."""
    return fix.is_costly, bool(fix.then)


class Verifier:
    """Writes into the record as it goes, so that Ctrl-C keeps what has been tried."""

    def __init__(self, record: Record, subject: Subject, progress: Progress) -> None:
        self._record, self._subject, self._progress = record, subject, progress

    def pending(self, level: Severity) -> list[str]:
        """The ids of the findings at or above this level whose remedies can be tried, and have not been."""
        diagnosis = Diagnosis(self._record)
        serious = [
            each
            for each in diagnosis.faults
            if at_least(each.severity, level) and not diagnosis.is_unmeasured(each)
        ]
        serious = [
            each for each in serious if self._record.thorough or each.mechanism != "fork"
        ]  # as it needs a usage
        return [
            each.id
            for each in serious
            if self._subject.can_try(each) and not trials_of(self._record, each)
        ]

    def cure(self, id: str) -> None:
        """Stops at the first remedy that works.

        The worst slowdown gets a choice between a variable and code: in a scan that is not thorough, only where the
        first cure costs the culprit.
        """
        diagnosis = Diagnosis(self._record)
        finding = next(each for each in diagnosis.faults if each.id == id)
        candidates = [each for each in diagnosis.candidates(finding) if not each.command]
        waiting = [each for each in candidates if not each.usual][:_MOST_REMEDIES]
        usual = [each for each in candidates if each.usual and finding.measurements]
        slowdowns = [each for each in diagnosis.faults if each.measurements]
        has_choice = finding in slowdowns[:1] and not any(each.budget for each in waiting)
        wanted = 2 if has_choice and self._record.thorough else 1
        batch, waiting = (
            waiting[:wanted] + (usual if self._record.thorough else _all_at_once(usual)),
            waiting[wanted:],
        )
        while batch:
            self._settle(finding, [Trial(finding=id, remedies=[remedy]) for remedy in batch])
            cures = [each for each in self._cures(finding) if not self._is_risky(each)]
            waiting = [
                each for each in waiting if all(cure.has_code != each.has_code for cure in cures)
            ]
            wanted = 2 if has_choice and any(cure.is_costly for cure in cures) else wanted
            batch, waiting = waiting[:1] if len(cures) < wanted else [], waiting[1:]

    def _is_risky(self, remedy: Remedy) -> bool:
        """A scan has tried it on a probe, and not on the user's program."""
        return bool(remedy.hazard) and self._record.command == "scan"

    def _is_verified(self, finding: Finding, trial: Trial) -> bool:
        return grade(self._record, finding, trial).status == "verified"

    def _cures(self, finding: Finding) -> list[Fix]:
        return [fix for fix in tried(self._record, finding) if fix.status == "verified"]

    def _is_open(self, finding: Finding, trial: Trial, briefly: bool) -> bool:
        """A timing is graded only at the numbers of rounds that its interval allows for."""
        looks = stats.looks(is_crowd(finding))
        made = len(trial.rounds)
        if trial.rounds[-1].fixed and made not in (1, *looks):
            return True
        graded = grade(self._record, finding, trial)
        _log.info(
            "%s after %s: %s, %s", finding.id, count(made, "round"), graded.status, graded.result
        )
        matters = not briefly and not all(remedy.usual for remedy in trial.remedies)
        return not graded.settled and (matters or made < min(looks))

    def _settle(self, finding: Finding, trials: list[Trial], briefly: bool = False) -> None:
        self._record.fix_trials += trials
        undecided = trials
        while undecided:
            number = len(undecided[0].rounds) + 1
            self._progress.status(
                f"Trying fixes for {finding.id}: round {number}, {count(len(undecided), 'candidate')}"
            )
            self._subject.add_round(finding, undecided)
            has_cure = not trials[0].combined and bool(self._cures(finding))
            undecided = [
                trial for trial in undecided if self._is_open(finding, trial, briefly or has_cure)
            ]
        for trial in trials:
            self._subject.release(finding, trial)

    def _holds(self, finding: Finding, briefly: bool = False) -> bool:
        """Whether the combination so far cures a finding."""
        trial = combined_trial(self._record, finding)
        if trial is None:
            trial = Trial(
                finding=finding.id, remedies=list(self._record.combination), combined=True
            )
            self._settle(finding, [trial], briefly)
        return self._is_verified(finding, trial)

    def combine(self) -> None:
        """A remedy joins the set only if those before it leave its finding standing. Thread budgets come first."""
        cures = [(finding, self._cures(finding)) for finding in to_combine(Diagnosis(self._record))]
        cures = [
            (finding, [each for each in own if not self._is_risky(each)]) for finding, own in cures
        ]
        best = [(finding, min(own, key=_drawbacks).remedy) for finding, own in cures if own]
        best.sort(key=lambda pair: not pair[1].budget)
        chosen = self._record.combination
        fixed: list[
            str | None
        ] = []  # culprits whose lesser faults may be effects of one that is fixed already
        for finding, remedy in best:
            variables = {name: value for each in chosen for name, value in each.env.items()}
            conflicts = any(
                variables.get(name, value) != value for name, value in remedy.env.items()
            )
            offered = {each.key for each in Diagnosis(self._record).candidates(finding)} & {
                each.key for each in chosen
            }
            if conflicts or any(each.key == remedy.key for each in chosen):
                continue
            if (finding.culprit in fixed or offered) and self._holds(finding, briefly=True):
                continue
            chosen.append(remedy)
            if finding.severity == "error" or remedy.budget:
                fixed.append(finding.culprit)
        for finding, _ in best:
            self._holds(finding)

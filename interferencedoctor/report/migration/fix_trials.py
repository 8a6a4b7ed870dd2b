"""`fix_trials`: the rounds in which remedies were tried against a finding."""

from ...model.trial import PROGRAM
from . import watches
from .remedies import together
from .trial_list import HEALTHY, Json, TrialList

# A round of a program also timed other lines than the victim's. They are no further runs of it.
_OTHER_LINES = {
    "culprit": ("the culprit's lines", "culprit"),
    "whole": ("all repeated lines", "victim"),
}


def _add_pair(trials: TrialList, pair: Json, variant: list[Json], shared: Json) -> None:
    """The control of such a pair is without the remedy, and its treatment with it."""
    metrics = {"foreign": pair.get("foreign", 0)}
    conditions = {"demand": pair["demand"]} if pair.get("demand") else None
    trials.start_round()
    trials.add([], blocks=pair["control"], metrics=metrics, conditions=conditions, **shared)
    trials.add(variant, blocks=pair["treatment"], metrics=metrics, **shared)


def _add_of_program(trials: TrialList, round: Json, variant: list[Json], shared: Json) -> None:
    """Both runs were watched, but only the watch of the fixed one was kept."""
    run = {**shared, "subject": PROGRAM, "mode": "observed"}
    before, after = round.get("readings") or ({}, {})
    if round.get("treatment") or before:
        trials.add([], blocks=round.get("treatment", []), metrics=before, **run)
    trials.add(
        variant,
        blocks=round.get("fixed", []),
        metrics=after,
        failure=round.get("fate"),
        changes=round.get("changes", []),
        watch=watches.converted(round["watch"]) if round.get("watch") else None,
        **run,
    )
    for name, (subject, mode) in _OTHER_LINES.items():
        if round.get(name):
            _add_pair(trials, round[name], variant, {**shared, "subject": subject, "mode": mode})


def _add_of_scan(
    trials: TrialList, round: Json, variant: list[Json], healthy: list[Json], shared: Json
) -> None:
    is_timed = bool(round.get("fixed"))
    arm = {**shared, "mode": "victim" if is_timed else "observed"}
    arm["metrics"] = {"foreign": round.get("foreign", 0)}
    if round.get("control"):
        conditions = {"demand": round.get("demand", 0)}
        trials.add(healthy, blocks=round["control"], conditions=conditions, **arm)
    if round.get("treatment"):
        trials.add([], blocks=round["treatment"], **arm)
    trials.add(
        variant,
        blocks=round.get("fixed", []),
        failure=round.get("fate"),
        changes=round.get("changes", []),
        **arm,
    )
    if round.get("culprit"):
        _add_pair(trials, round["culprit"], variant, {**shared, "mode": "culprit"})


def _with_budgeted_twin(findings: list[Json]) -> set[str]:
    """Return the findings whose healthy twin also got the thread budgets of a combination."""
    ids = set()
    for finding in findings:
        scenario = finding.get("scenario") or {}
        if scenario.get("kind") in ("lasting", "alternating"):
            ids.add(finding["id"])
    return ids


def add(trials: TrialList, report: Json) -> None:
    budgeted = _with_budgeted_twin(report.get("findings", []))
    for old in report.get("fix_trials", []):
        finding, remedies = old["finding"], old["remedies"]
        variant, healthy, purpose = together(remedies), HEALTHY, finding
        if old.get("combined"):
            purpose = "combination"
        if old.get("combined") and finding in budgeted:
            healthy = HEALTHY + together([remedy for remedy in remedies if remedy.get("budget")])
        for replica, round in enumerate(old.get("rounds", []), 1):
            shared = {"purpose": purpose, "phase": "confirm", "replica": replica}
            trials.start_round()
            if report.get("watch"):
                _add_of_program(trials, round, variant, shared)
            else:
                _add_of_scan(trials, round, variant, healthy, {**shared, "subject": finding})

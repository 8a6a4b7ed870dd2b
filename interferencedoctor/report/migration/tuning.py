"""`tuning.runs`: whole runs of a program under different settings."""

from ...model.trial import PROGRAM
from .remedies import variant_of
from .trial_list import Json, TrialList, failure_in_words, phase_of


def _chosen(settings: list[list[Json]], places: list[int]) -> list[Json]:
    if len(set(places)) < len(places) or not all(0 <= place < len(settings) for place in places):
        raise ValueError("a run names a setting twice, or one that is not listed")
    return [intervention for place in places for intervention in settings[place]]


def _are_a_pair(first: Json, second: Json) -> bool:
    """The best settings were confirmed against the default in pairs, in either order."""
    are_confirming = first.get("confirming") and second.get("confirming")
    return bool(are_confirming) and bool(first.get("settings")) != bool(second.get("settings"))


def add(trials: TrialList, tuning: Json) -> Json:
    """Return what stays of the search: its settings and its choice, as variants."""
    settings = [variant_of(old["remedy"], knob=old["knob"]) for old in tuning["settings"]]
    unpaired: Json = {}
    for run in tuning.get("runs", []):
        if _are_a_pair(unpaired, run):
            unpaired = {}
        else:
            trials.start_round()
            unpaired = run
        trials.add(
            _chosen(settings, run.get("settings", [])),
            subject=PROGRAM,
            purpose="settings",
            phase=phase_of(run),
            metrics=run["reading"],
            failure=failure_in_words(run.get("failure", "")),
            cut_short=run.get("cut_short", False),
        )
    return {"settings": settings, "best": _chosen(settings, tuning.get("best", []))}

"""`retries`: a failing program, run again under the observer with one thing changed."""

from ...model.trial import PROGRAM
from .remedies import variant_of_idea
from .trial_list import Json, TrialList, phase_of


def _failure(retry: Json) -> Json | None:
    if retry.get("fate") is None:
        return None
    return {**retry["fate"], "location": retry.get("location"), "called": retry.get("called")}


def _watch(retry: Json) -> Json | None:
    """Return the little that was kept of a failing run's watch."""
    if not retry.get("used") and not retry.get("said"):
        return None
    return {"used": retry.get("used", []), "said": retry.get("said", "")}


def add(trials: TrialList, retries: list[Json]) -> None:
    for retry in retries:
        idea = retry.get("idea")
        trials.start_round()
        trials.add(
            variant_of_idea(idea) if idea else [],
            subject=PROGRAM,
            purpose="failure" if idea else "baseline",
            phase=phase_of(retry),
            mode="observed",
            failure=_failure(retry),
            watch=_watch(retry),
        )

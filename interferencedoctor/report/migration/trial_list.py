"""The one list that every kind of old observation is added to."""

from typing import Any

Json = dict[str, Any]
HEALTHY: list[Json] = [{"kind": "without-culprit"}]
# Each trial repeats its interventions, so a small file could otherwise fill the memory.
_MOST_INTERVENTIONS = 1_000_000


class TrialList:
    def __init__(self) -> None:
        self.trials: list[Json] = []
        self._round = 0
        self._interventions = 0

    def start_round(self) -> None:
        self._round += 1

    def add(self, interventions: list[Json], **fields: Any) -> None:
        """Add a trial to the current round."""
        self._interventions += len(interventions)
        if self._interventions > _MOST_INTERVENTIONS:
            raise ValueError(f"its trials make more than {_MOST_INTERVENTIONS:,} changes")
        self.trials.append({"interventions": interventions, "round": self._round, **fields})


def phase_of(run: Json) -> str:
    return "confirm" if run.get("confirming") else "search"


def failure_in_words(message: str) -> Json | None:
    """Return the failure of a run of which only a message was kept, empty if it went well."""
    if message == "":
        return None
    return {"kind": "error", "message": message}

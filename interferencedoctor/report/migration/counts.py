"""`coverage.counts`: how many observations were made, so that a loss of some shows."""

from .trial_list import Json


def _held(old: Json) -> dict[str, int]:
    """Count, as version 1 did, the kinds of observation that are counted otherwise now."""
    tuning, bisection = old.get("tuning"), old.get("bisection")
    blocks = 0
    for experiment in old.get("experiments", []):
        if experiment["stage"] != "observed":
            pairs = experiment.get("pairs", [])
            blocks += sum(len(pair["control"]) + len(pair["treatment"]) for pair in pairs)
    return {
        "attempts": len(old.get("attempts", [])),
        "retries": len(old.get("retries", [])),
        "runs": len(tuning.get("runs", [])) + 1 if tuning else 0,
        "mixes": len(bisection.get("mixes", [])) + 1 if bisection else 0,
        "blocks": blocks,
    }


def converted(old: Json, trials: list[Json]) -> dict[str, int]:
    """Count what the file holds, and add whatever it has lost since it was written."""
    made = old["coverage"].get("counts", {})
    if made == {}:
        return {}
    held = _held(old)
    lost = {kind: max(0, made.get(kind, 0) - number) for kind, number in held.items()}
    counts = {kind: number for kind, number in made.items() if kind not in held}
    counts["failures"] = counts.pop("endings", 0)
    counts["searches"] = ("runs" in made) + ("mixes" in made)
    counts["blocks"] = sum(len(trial.get("blocks", [])) for trial in trials) + lost.pop("blocks")
    counts["trials"] = len(trials) + sum(lost.values())
    return {kind: number for kind, number in counts.items() if number}

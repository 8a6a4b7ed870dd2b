"""The `pairs` of `experiments`: a victim's turns without and with a culprit."""

from .trial_list import HEALTHY, Json, TrialList


def _lots(blocks: list[Json], was_retimed: bool) -> list[list[Json]]:
    """A pair that got more turns took two rounds. Where the second began was not kept."""
    if not was_retimed:
        return [blocks]
    half = (len(blocks) + 1) // 2
    return [blocks[:half], blocks[half:]]


def _add_pair(trials: TrialList, pair: Json, shared: Json) -> None:
    was_retimed = pair.get("retimed", False)
    controls = _lots(pair["control"], was_retimed)
    treatments = _lots(pair["treatment"], was_retimed)
    metrics = {"foreign": pair.get("foreign", 0)}
    conditions = {"demand": pair.get("demand", 0)}
    for control, treatment in zip(controls, treatments):
        trials.start_round()
        trials.add(HEALTHY, blocks=control, metrics=metrics, conditions=conditions, **shared)
        trials.add([], blocks=treatment, metrics=metrics, **shared)


def add(trials: TrialList, experiments: list[Json]) -> list[Json]:
    """Return the experiments, each staged one with the subject of its trials."""
    named = []
    for number, experiment in enumerate(experiments, 1):
        if experiment["stage"] == "observed" and not experiment.get("pairs"):
            named.append(experiment)
            continue
        subject = f"timing {number}"
        phase = "search" if experiment["stage"] == "screen" else "confirm"
        shared = {"subject": subject, "purpose": "timing", "phase": phase, "mode": "victim"}
        for replica, pair in enumerate(experiment.get("pairs", [])):
            _add_pair(trials, pair, {**shared, "replica": replica})
        named.append({**experiment, "subject": subject})
    return named

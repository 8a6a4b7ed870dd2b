"""`bisection.mixes`: a program's runs in environments between a good one and a bad one."""

from ...model.trial import PROGRAM
from .trial_list import Json, TrialList, failure_in_words

_RUN = {"subject": PROGRAM, "purpose": "packages"}


def _variant(mix: Json, moves: list[Json]) -> list[Json]:
    """A mix listed what was as on the bad side. A variant lists what differs from it."""
    moved = set(mix["moved"])
    versions = {move["name"]: move["good"] for move in moves if move["name"] not in moved}
    if mix.get("release"):
        name, version = mix["release"]
        versions[name] = version
    return [
        {"kind": "package", "package": name, "version": version}
        for name, version in versions.items()
    ]


def _add_mix(trials: TrialList, mix: Json, variant: list[Json]) -> None:
    for message in mix.get("failures", []):
        trials.start_round()
        trials.add(variant, mode="observed", failure=failure_in_words(message), **_RUN)
    for on_bad_side, in_mix in mix.get("pairs", []):
        trials.start_round()
        trials.add([], metrics=on_bad_side, **_RUN)
        trials.add(variant, metrics=in_mix, **_RUN)
    if mix.get("refusal"):
        refusal = {"kind": "error", "phase": "code", "message": mix["refusal"]}
        trials.start_round()
        trials.add(variant, failure=refusal, **_RUN)


def add(trials: TrialList, old: Json) -> Json:
    """Return what stays of the search."""
    bisection = {**old}
    for mix in bisection.pop("mixes", []):
        if mix.get("failures") or mix.get("pairs") or mix.get("refusal"):
            _add_mix(trials, mix, _variant(mix, bisection.get("moves", [])))
    return bisection

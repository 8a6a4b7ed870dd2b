"""`attempts`: fresh processes that loaded some libraries."""

from .trial_list import Json, TrialList


def _interventions(attempt: Json) -> list[Json]:
    variant: list[Json] = []
    if attempt.get("variant"):
        name, _, value = attempt["variant"].partition("=")
        variant.append({"kind": "variable", "variable": name, "value": value})
    if attempt.get("imported_first"):
        order = dict.fromkeys([*attempt["imported_first"], *attempt["libraries"]])
        steps = [{"kind": "import", "library": library} for library in order]
        variant.append({"kind": "load-order", "recipe": {"steps": steps}})
    return variant


def _scenario(attempt: Json) -> Json | None:
    if not attempt.get("recipe") and not attempt.get("work"):
        return None
    return {
        "kind": "fork" if attempt["goal"] == "fork" else "failure",
        "treatment": attempt.get("recipe") or {"steps": []},
        "work": attempt.get("work"),
    }


def add(trials: TrialList, attempts: list[Json]) -> None:
    for attempt in attempts:
        trials.start_round()
        trials.add(
            _interventions(attempt),
            subject="libraries",
            purpose=attempt["goal"],
            mode="observed",
            replica=attempt.get("replica", 0),
            failure=attempt.get("fate"),
            work={"answers": attempt.get("answers", {})},
            libraries=attempt["libraries"],
            scenario=_scenario(attempt),
            overlaps=attempt.get("overlaps", []),
            speaker=attempt.get("speaker", ""),
        )

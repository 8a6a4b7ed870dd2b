"""Tells whether somebody has added to the parts of an old report that conversion takes apart."""

from .trial_list import Json

_REMEDY = """env first then after_step after_library after_line command postponed dropped pins
    label note usual budget"""
_PAIR = "control treatment foreign demand retimed"
_FIELDS = {
    "attempts": """goal libraries imported_first replica fate variant work answers recipe
        overlaps speaker""",
    "retries": "idea fate location called used said confirming",
    "retries.idea": "kind libraries remedy undone",
    "retries.idea.remedy": _REMEDY,
    "retries.idea.undone": """kind subject before after owner untraced step imported chain
        location estimated lines at pid scenario""",
    "fix_trials": "finding remedies combined rounds",
    "fix_trials.remedies": _REMEDY,
    "fix_trials.rounds": """fate changes watch control treatment fixed foreign demand culprit
        whole readings""",
    "fix_trials.rounds.culprit": _PAIR,
    "fix_trials.rounds.whole": _PAIR,
    "combination": _REMEDY,
    "tuning": "settings runs best",
    "tuning.settings": "knob remedy group",
    "tuning.settings.remedy": _REMEDY,
    "tuning.runs": "settings reading failure cut_short confirming",
    "bisection.mixes": "moved release refusal failures pairs",
    "program.yardstick": "client metric higher_is_better",
}


def _parts_at(report: Json, path: str) -> list[Json]:
    parts = [report]
    for name in path.split("."):
        inner = []
        for part in parts:
            value = part.get(name) or []
            inner += value if isinstance(value, list) else [value]
        parts = inner
    return parts


def has_only_known_fields(old: Json) -> bool:
    """The report must be one that can be converted."""
    for path, names in _FIELDS.items():
        known = set(names.split())
        if not all(known.issuperset(part) for part in _parts_at(old, path)):
            return False
    fixes = {finding["id"]: finding.get("fixes", []) for finding in old["findings"]}
    copies = old.get("trials", {})
    return isinstance(copies, dict) and copies.items() <= fixes.items()

"""Old remedies, and the ideas that proposed some of them, as interventions."""

from ...interventions import SpawnChildren
from ...interventions.variants import setup_of
from .trial_list import Json

_SPAWN = setup_of((SpawnChildren(),)).first
# What the code that restores a setting imports for its own use.
_RESTORING_MODULES = {"os", "signal", "sys", "locale", "ctypes", "ctypes, ctypes.util"}


def _code(remedy: Json) -> list[Json]:
    first, label = remedy.get("first", ""), remedy.get("label", "")
    if remedy.get("then"):
        after = {
            "kind": "run-after",
            "code": remedy["then"],
            "first": first,
            "step": remedy.get("after_step", ""),
            "library": remedy.get("after_library"),
            "line": remedy.get("after_line"),
            "label": label,
        }
        return [after]
    if first == _SPAWN:
        return [{"kind": "spawn"}]
    if first:
        return [{"kind": "run-first", "code": first, "label": label}]
    return []


def _with_code(remedy: Json, code: list[Json], marks: Json) -> list[Json]:
    variant: list[Json] = []
    for name, value in remedy.get("env", {}).items():
        variant.append({"kind": "variable", "variable": name, "value": value})
    variant += code
    for package in remedy.get("postponed", []):
        variant.append({"kind": "postpone-import", "package": package})
    for argument in remedy.get("dropped", []):
        variant.append({"kind": "drop-argument", "argument": argument})
    if remedy.get("command"):  # a remedy with `pins` has them in its command too
        variant.append({"kind": "shell-command", "command": remedy["command"]})
    shared = {"note": remedy.get("note", ""), "usual": remedy.get("usual", False), **marks}
    return [intervention | shared for intervention in variant]


def variant_of(remedy: Json, **marks: str) -> list[Json]:
    """`marks` are further fields for each of the interventions."""
    return _with_code(remedy, _code(remedy), marks)


def together(remedies: list[Json]) -> list[Json]:
    return [intervention for remedy in remedies for intervention in variant_of(remedy)]


def _imported_first(remedy: Json) -> list[str]:
    """Return the libraries that the code imports before it saves a setting."""
    names = []
    for line in remedy.get("first", "").splitlines():
        name = line.removeprefix("import ")
        if name == line or name in _RESTORING_MODULES:
            break
        names.append(name)
    return names


def _restoring(change: Json, remedy: Json) -> Json:
    is_in_place = bool(remedy.get("then"))
    return {
        "kind": "restore-state",
        "owner": change.get("owner"),
        "setting": change["kind"],
        "subject": change.get("subject", ""),
        "was_set": change["kind"] != "variable" or change.get("before") is not None,
        "step": remedy.get("after_step") or change.get("step", ""),
        "module": None if is_in_place else change.get("imported"),
        "library": remedy.get("after_library"),
        "line": change.get("location"),
        "imported_first": _imported_first(remedy) if change["kind"] == "float" else [],
    }


def variant_of_idea(idea: Json) -> list[Json]:
    remedy, libraries = idea["remedy"], idea.get("libraries", [])
    first = remedy.get("first", "")
    code: list[Json]
    match idea["kind"]:
        case "start" if first:
            code = [{"kind": "spawn"}]
        case "order":
            code = [{"kind": "import-first", "order": libraries, "code": first}]
        case "rehearsal":
            code = [{"kind": "call-first", "before": libraries, "code": first}]
        case "absence" if first:
            code = [{"kind": "block-import", "package": library} for library in libraries]
        case "state" if idea.get("undone"):
            code = [_restoring(change, remedy) for change in idea["undone"]]
        case "setting" | "state" if libraries:
            return variant_of(remedy, owner=libraries[0])
        case _:
            return variant_of(remedy)
    return _with_code(remedy, code, {})

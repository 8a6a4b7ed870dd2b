"""The `endings` of a watch, which are its `failures` now."""

from .trial_list import Json


def _failure(ending: Json) -> Json:
    whereabouts = {name: value for name, value in ending.items() if name != "fate"}
    return {**ending["fate"], **whereabouts}


def converted(old: Json) -> Json:
    watch = {**old}
    watch["failures"] = [_failure(ending) for ending in watch.pop("endings", [])]
    return watch

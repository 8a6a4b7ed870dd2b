"""The user's own variables as suspects, in groups that are each tried at once."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..interventions import ClearVariable, Variant
from ..interventions.edit_list import DYLD_LISTS, LIBRARY_PATH, PRELOAD, entries_of
from ..model.failure import Failure
from ..model.record import Record
from ..model.watch import Watch
from .loader_cures import drops

_LOADERS_LISTS = (PRELOAD, LIBRARY_PATH, *DYLD_LISTS)
_ONLY_HIDES = "KMP_DUPLICATE_LIB_OK"
_FOLDER = re.compile(r"/|[A-Za-z]:\\")


@dataclass(frozen=True)
class UsersVariables:
    """What a trial may unset. It is not part of the record, since even the names are private."""

    values: Mapping[str, str] = field(default_factory=dict)
    in_binaries: frozenset[str] = frozenset()  # a loaded binary holds the name
    # These may choose a host, an account or a real file, so they go only if a binary names them.
    guarded: frozenset[str] = frozenset()
    shadowing: Variant = ()  # drops the folders of PYTHONPATH that hide an installed package


def _cleared(names: list[str]) -> Variant:
    return tuple(ClearVariable(variable=name) for name in dict.fromkeys(names))


def _clearable(record: Record, users: UsersVariables) -> list[str]:
    """The loader's lists lose one entry at a time, and are never unset for a guess."""
    names = [*record.environment.variables, *users.values]
    guarded = users.guarded.difference(users.in_binaries, record.environment.variables)
    return [name for name in names if name not in (*_LOADERS_LISTS, _ONLY_HIDES, *guarded)]


def _in_error(record: Record, failure: Failure, names: list[str]) -> list[str]:
    words = set(re.findall(r"\w+", f"{failure.message} {(record.watch or Watch()).said}"))
    return [name for name in names if name in words]


def pointed_at(record: Record, failure: Failure, users: UsersVariables) -> list[Variant]:
    """Return the variables that the error names, and the entries that decide what is loaded."""
    given = record.environment.variables
    groups = [_cleared(_in_error(record, failure, _clearable(record, users))), users.shadowing]
    groups += [drops(variable, given.get(variable, "")) for variable in _LOADERS_LISTS]
    return list(filter(None, groups))


def unsuspected(record: Record, users: UsersVariables) -> list[Variant]:
    """Return those that a loaded binary names, and then all but a minimal environment."""
    names = _clearable(record, users)
    known = users.in_binaries.union(record.environment.variables)
    suspects = [name for name in names if name in known]
    return list(filter(None, [_cleared(suspects), _cleared([*suspects, *names])]))


def folders_of(cleared: ClearVariable, users: UsersVariables) -> Variant:
    """If the variable is a list of folders, return what drops each of them."""
    value = users.values.get(cleared.variable, "")
    entries = entries_of(cleared.variable, value)
    is_path_list = len(entries) > 1 and all(map(_FOLDER.match, filter(None, entries)))
    return drops(cleared.variable, value) if is_path_list else ()

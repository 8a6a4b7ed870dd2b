"""Finds out which of the user's variables a trial may unset, and which the loaded code names."""

import os

from ...interventions import Variant
from ...inventory import binaries
from ...platforms.current import system
from ...rules.loader_cures import drops
from ...rules.users_variables import UsersVariables
from ..interpreter import user_variables
from .program import Program
from .variable_kinds import MAY_CHOOSE_A_HOST, MINIMAL, is_a_credential_or_address


def _shadowing(program: Program) -> Variant:
    given = user_variables().get("PYTHONPATH", "")
    homes = set()
    for library in program.record.environment.libraries:
        providers = dict.fromkeys(one.home for one in program.packages.providing(library.name))
        homes.update(list(providers)[:-1])
    return tuple(
        drop for drop in drops("PYTHONPATH", given) if os.path.abspath(drop.entry) in homes
    )


def of_program(program: Program) -> UsersVariables:
    own = program.words()
    values = {}
    for name, value in user_variables().items():
        is_kept = MINIMAL.fullmatch(name) or name in own or not name.isidentifier()
        if not is_kept and not is_a_credential_or_address(name, value):
            values[name] = value
    files = [path for path in program.loaded if not binaries.is_platform_code(path)]
    in_binaries = {name for path in files for name in values.keys() & binaries.constants(path)}
    guarded = set(filter(MAY_CHOOSE_A_HOST.search, values))
    if program.options.in_place or not system.can_filter_writes():
        guarded = set(values)  # any of them may say which real files are written
    return UsersVariables(
        values=values,
        in_binaries=frozenset(in_binaries),
        guarded=frozenset(guarded),
        shadowing=_shadowing(program),
    )

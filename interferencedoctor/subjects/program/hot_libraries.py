"""Looks closer at the libraries that hold the time: what steers them, and who needs them."""

import glob
import os
import re

from ...inventory import variables
from ...model.host import Environment, Library
from ...model.observations import Change
from ...model.watch import Watch
from ...platforms.current import system
from ...rules import native
from ..interpreter import user_variables
from .attribution import Attribution
from .variable_kinds import may_be_a_setting

# What the doctor may preload in the place of the C library's malloc, or of a plain BLAS.
_SPARES = re.compile(r"lib(jemalloc|tcmalloc(_minimal)?|mimalloc|openblas)\.so\.\d+")
_ROUTINE = re.compile(
    r"(LC|LD|LS|PIP|UV|SSH|CONDA|PYTEST|INTERFERENCE)_.*|.*_(COLOR|BACKTRACE)|KMP_DUPLICATE_LIB_OK"
)
_LONGEST_SETTING = 80


def _settings(environment: Environment, changes: list[Change], own_words: set[str]) -> list[str]:
    """Return the variables that the user, a wrapper or the user's own code has set.

    One that the program inherits and reads itself is part of its job, unless it is a runtime's.
    """
    inherited = {name: value for name, value in user_variables().items() if name not in own_words}
    values: dict[str, str | None] = {**inherited, **environment.variables}
    for change in changes:
        if change.kind == "variable" and not change.owner and change.location:
            values[change.subject] = change.after
    names = []
    for name, value in values.items():
        if value is not None and "_" in name and not _ROUTINE.fullmatch(name):
            is_plain = len(value) <= _LONGEST_SETTING and os.sep not in value
            names += [name] if is_plain and may_be_a_setting(name, value) else []
    return names


def _optional_to(run: Attribution, library: Library) -> str | None:
    """Return the library that imports this one, if no package in the process requires it."""
    chains = [event.step.chain for event in run.imports if event.name == library.name]
    if not library.package or not chains or not all(chains):
        return None
    packages = [package for name in run.imported for package in run.packages.providing(name)]
    if any(not package.info for package in packages):
        return None
    required = {name for package in packages for name in package.requirements()}
    return None if library.package in required else chains[0][-1]


def _spares(prefixes: list[str]) -> list[str]:
    own = [
        path for prefix in prefixes for path in glob.glob(f"{glob.escape(prefix)}/lib/lib*.so.*")
    ]
    by_name = {os.path.basename(path): path for path in [*system.cached_libraries(), *own]}
    return [path for name, path in sorted(by_name.items()) if _SPARES.fullmatch(name)]


def describe(
    environment: Environment,
    run: Attribution,
    watch: Watch,
    changes: list[Change],
    own_words: set[str],
) -> None:
    """Add to the environment what is too dear to find out of every library, or in every run."""
    holders = native.holders(watch)
    if not holders:
        return
    environment.spares = _spares(environment.prefixes)
    names = _settings(environment, changes, own_words)
    for library in environment.libraries:
        if library.name in holders:
            runtimes = [one.path for one in environment.runtimes if one.is_openmp]
            files = [*library.objects, *runtimes]
            library.reads = variables.named_by(names, library.name, files, run.packages)
            library.optional_to = _optional_to(run, library)

"""Finds out which of the user's variables a trial may unset, and which the loaded code names."""

import os
import re
from typing import TYPE_CHECKING

from ...interventions import Variant
from ...inventory import binaries
from ...platforms.current import system
from ...platforms.os_errors import read_text
from ...report.secrets import is_secret_name
from ...rules.loader_cures import drops
from ...rules.users_variables import UsersVariables
from ..interpreter import user_variables
from . import wrappers

if TYPE_CHECKING:
    from .program import Program

# Without these the command would run another program, or on another screen, or not at all.
_MINIMAL = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|PWD|OLDPWD|SHLVL|_|TERM|TMPDIR|TE?MP|XDG_\w+|DBUS_\w+"
    r"|(WAYLAND_)?DISPLAY|XAUTHORITY|VIRTUAL_ENV|CONDA_(PREFIX|DEFAULT_ENV)|PYENV_\w+"
    r"|PYTHON(PATH|HOME|USERBASE)|SYSTEMROOT|WINDIR|COMSPEC|PATHEXT|USERPROFILE|(LOCAL)?APPDATA"
    # And requests would go to other hosts, or past a proxy.
    r"|(?i:\w*proxy)|SSL_CERT_\w+|\w+_CA_BUNDLE"
)
_MAY_CHOOSE_A_HOST = re.compile(
    r"(?i)(^|_)(ur[il]|host|port|server|endpoint|addr(ess)?|dsn|db|database|bucket|region|account"
    r"|project|profile|config|settings|env(ironment)?|stage|dry|test(ing)?|sandbox|mock|offline)(_|$)"
    r"|^PG|^KUBE"
)


def _is_a_credential_or_address(name: str, value: str) -> bool:
    return is_secret_name(name) or "://" in value


def may_be_a_setting(name: str, value: str) -> bool:
    """Tell whether a variable is of no kind that decides what a program does, or to whom."""
    is_telling = _MINIMAL.fullmatch(name) or _MAY_CHOOSE_A_HOST.search(name)
    return not is_telling and not _is_a_credential_or_address(name, value)


def _programs_words(program: "Program") -> set[str]:
    """Return the words of the user's own files and command.

    A variable among them is a setting of the program's own, and to unset it would change its job.
    """
    options = program.options
    texts = [read_text(file, "wrappers") for file in program.files if os.path.isfile(file)]
    texts += [
        wrappers.text_of(program.launch.target.command),
        options.load or "",
        options.check or "",
    ]
    return set(re.findall(r"\w+", " ".join(texts)))


def _shadowing(program: "Program") -> Variant:
    given = user_variables().get("PYTHONPATH", "")
    homes = set()
    for library in program.record.environment.libraries:
        providers = dict.fromkeys(one.home for one in program.packages.providing(library.name))
        homes.update(list(providers)[:-1])
    return tuple(
        drop for drop in drops("PYTHONPATH", given) if os.path.abspath(drop.entry) in homes
    )


def of_program(program: "Program") -> UsersVariables:
    own = _programs_words(program)
    values = {}
    for name, value in user_variables().items():
        is_kept = _MINIMAL.fullmatch(name) or name in own or not name.isidentifier()
        if not is_kept and not _is_a_credential_or_address(name, value):
            values[name] = value
    files = [path for path in program.loaded if not binaries.is_platform_code(path)]
    in_binaries = {name for path in files for name in values.keys() & binaries.constants(path)}
    guarded = set(filter(_MAY_CHOOSE_A_HOST.search, values))
    if program.options.in_place or not system.can_filter_writes():
        guarded = set(values)  # any of them may say which real files are written
    return UsersVariables(
        values=values,
        in_binaries=frozenset(in_binaries),
        guarded=frozenset(guarded),
        shadowing=_shadowing(program),
    )

"""Tells the variables that only steer a library from those that decide what a program does."""

import re

from ...report.secrets import is_secret_name

# Without these the command would run another program, or on another screen, or not at all.
MINIMAL = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|PWD|OLDPWD|SHLVL|_|TERM|TMPDIR|TE?MP|XDG_\w+|DBUS_\w+"
    r"|(WAYLAND_)?DISPLAY|XAUTHORITY|VIRTUAL_ENV|CONDA_(PREFIX|DEFAULT_ENV)|PYENV_\w+"
    r"|PYTHON(PATH|HOME|USERBASE)|SYSTEMROOT|WINDIR|COMSPEC|PATHEXT|USERPROFILE|(LOCAL)?APPDATA"
    r"|SYSTEMDRIVE|HOME(DRIVE|PATH)|USER(NAME|DOMAIN\w*)|COMPUTERNAME|ALLUSERSPROFILE|PUBLIC|OS"
    r"|(COMMON)?PROGRAM(FILES|DATA|W6432)|PROCESSOR_\w+|NUMBER_OF_PROCESSORS|PSMODULEPATH"
    # And requests would go to other hosts, or past a proxy.
    r"|(?i:\w*proxy)|SSL_CERT_\w+|\w+_CA_BUNDLE"
)
MAY_CHOOSE_A_HOST = re.compile(
    r"(?i)(^|_)(ur[il]|host|port|server|endpoint|addr(ess)?|dsn|db|database|bucket|region|account"
    r"|project|profile|config|settings|env(ironment)?|stage|dry|test(ing)?|sandbox|mock|offline)(_|$)"
    r"|^PG|^KUBE"
)


def is_a_credential_or_address(name: str, value: str) -> bool:
    return is_secret_name(name) or "://" in value


def may_be_a_setting(name: str, value: str) -> bool:
    """Tell whether a variable is of no kind that decides what a program does, or to whom."""
    is_telling = MINIMAL.fullmatch(name) or MAY_CHOOSE_A_HOST.search(name)
    return not is_telling and not is_a_credential_or_address(name, value)

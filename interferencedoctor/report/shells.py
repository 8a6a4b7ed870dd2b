"""Spells the setting of a variable for a shell."""

import shlex


def posix(name: str, value: str | None) -> str:
    if value is None:
        return f"unset {shlex.quote(name)}"
    return f"export {shlex.quote(name)}={shlex.quote(value)}"


def _powershell_quoted(text: str) -> str:
    # PowerShell takes curly quotes for straight ones. Each is escaped by doubling it.
    for quote in "'\u2018\u2019\u201a\u201b":
        text = text.replace(quote, quote + quote)
    return f"'{text}'"


def powershell(name: str, value: str | None) -> str:
    variable = _powershell_quoted(f"Env:{name}")
    if value is None:
        return f"Remove-Item {variable}"
    return f"Set-Item {variable} {_powershell_quoted(value)}"

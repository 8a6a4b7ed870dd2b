"""The gate's settings in `[tool.interference-doctor]` of the nearest pyproject.toml."""

import os
from pathlib import Path
from typing import Any

import msgspec

from .. import toml
from ..errors import UsageError, suggestion
from ..files import read_input
from ..model.report import FailOn

TABLE = "interference-doctor"
_KEYS = ("fail-on", "baseline", "ignore", "allow-inconclusive")


class Settings(msgspec.Struct, rename="kebab"):
    fail_on: FailOn = "error"
    baseline: str | None = None
    ignore: list[str] = []
    allow_inconclusive: bool = False


def read_settings(start: Path) -> Settings:
    """Read the nearest settings, from `start` upward as far as the root of its repository."""
    for folder in (start, *start.parents):
        path = folder / "pyproject.toml"
        table = _table(path) if os.path.isfile(path) else None
        if table is not None:
            return _checked(path, table)
        if os.path.exists(folder / ".git"):
            break
    return Settings()


def _table(path: Path) -> Any:
    text = read_input(path, limit_mb=4)
    if TABLE not in text.replace("_", "-"):  # another project's broken file is not our concern
        return None
    try:
        tools = toml.loads(text).get("tool", {})
    except (toml.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    if not isinstance(tools, dict):
        return None
    return tools.get(TABLE, tools.get("interference_doctor"))


def _checked(path: Path, table: Any) -> Settings:
    where = f"[tool.{TABLE}] in {path}"
    if not isinstance(table, dict):
        raise UsageError(f"{where} must be a table")
    for key in table:
        if key.replace("_", "-") not in _KEYS:
            raise UsageError(
                f"{where} has the unknown key {key!r}; "
                f"it takes {', '.join(_KEYS)}.{suggestion(key, _KEYS)}"
            )
    try:
        settings = msgspec.convert(
            {key.replace("_", "-"): value for key, value in table.items()}, Settings
        )
    except msgspec.ValidationError as error:
        hint = "; it takes error, warning or never" if "fail-on" in str(error) else ""
        raise UsageError(f"{where}: {str(error).replace('$.', '')}{hint}") from None
    settings.baseline = str(path.parent / settings.baseline) if settings.baseline else None
    return settings

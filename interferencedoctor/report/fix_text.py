"""Keeps a fix fit to paste, although it may quote a line whose strings are hidden."""

from msgspec.structs import replace

from ..model.findings import Fix
from ..words import file_name
from .harmless import HIDDEN


def with_place_for_line(fix: Fix) -> Fix:
    """Name the line that the fix follows by its place, if redaction has left gaps in its text."""
    if HIDDEN not in fix.after_step or not fix.after_line:
        return fix
    place = f"{fix.after_line.within_file} of {file_name(fix.after_line.file)}"
    code = fix.code
    if code:
        code = code.replace(fix.after_step, place)
    return replace(
        fix,
        after_step=place,
        label=fix.label.replace(fix.after_step, place),
        code=code,
    )

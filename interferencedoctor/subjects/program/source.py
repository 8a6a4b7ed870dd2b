"""A program that is short enough to be its own bug report."""

import ast
import re

from .attribution import Attribution
from .target import Target

_MOST_LINES = 15
_TIED_TO_ITS_FILE = re.compile(r"__file__|from __future__|'''|\"\"\"")


def short_source(run: Attribution, target: Target) -> dict[int, str]:
    """Its lines of code by number, if it is one file that runs the same from anywhere."""
    paths = set(run.files.values())
    if (
        len(paths) != 1
        or not target.interpreter
        or target.notebook.cells
        or target.command[1] == "-m"
    ):
        return {}
    lines = dict(enumerate((line.rstrip() for line in run.source_lines(paths.pop())), 1))
    try:
        module = ast.parse("\n".join(lines.values()))
    except (SyntaxError, ValueError):
        return {}
    after = (module.body[0].end_lineno or 0) if ast.get_docstring(module) else 0
    code = {
        number: line
        for number, line in lines.items()
        if number > after and line.strip()[:1] not in ("", "#")
    }
    return (
        code
        if len(code) <= _MOST_LINES and not _TIED_TO_ITS_FILE.search("\n".join(code.values()))
        else {}
    )

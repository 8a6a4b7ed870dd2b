"""A program that is short enough to be its own bug report."""

import ast
import re

from .attribution import Attribution
from .target import Target

_MOST_LINES = 15
_TIED_TO_ITS_FILE = re.compile(r"__file__|from __future__|'''|\"\"\"")


def short_source(run: Attribution, target: Target) -> dict[int, str]:
    """Return the lines of code by number, if they are one file that runs the same anywhere."""
    paths = set(run.files.values())
    is_script = target.interpreter and not target.notebook.cells and target.command[1] != "-m"
    if len(paths) != 1 or not is_script:
        return {}
    lines = dict(enumerate(map(str.rstrip, run.source_lines(paths.pop())), 1))
    try:
        module = ast.parse("\n".join(lines.values()))
    except (SyntaxError, ValueError):
        return {}
    docstring_end = 0
    if ast.get_docstring(module):
        docstring_end = module.body[0].end_lineno or 0
    code = {}
    for number, line in lines.items():
        if number > docstring_end and line.strip()[:1] not in ("", "#"):
            code[number] = line
    if len(code) > _MOST_LINES or _TIED_TO_ITS_FILE.search("\n".join(code.values())):
        return {}
    return code

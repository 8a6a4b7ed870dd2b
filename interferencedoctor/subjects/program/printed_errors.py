"""Finds in a run's output an error of loading that left no exception to observe."""

import os
import re

from ...inventory.refusals import fatal_line
from ...rules.messages import matches

_PYTEST_ERROR = re.compile(r"(?m)^E\s+(\w+Error: .*)$")
_PYTEST_FRAME = re.compile(r"(?m)^(\S+):(\d+): in (.+)$")
_MOST_ERRORS, _MOST_FRAMES = 20, 12


def _is_about_numpys_abi(line: str) -> bool:
    return any(match.name == "numpy-abi" for match in matches(line))


def error_in(output: str) -> str:
    """Return the line in which the loader ended a process, or in which pytest tells of a load."""
    of_tests = filter(_is_about_numpys_abi, _PYTEST_ERROR.findall(output)[:_MOST_ERRORS])
    return fatal_line(output) or next(of_tests, "")


def stack_above(line: str, output: str) -> list[str]:
    """Return the frames that pytest printed before an error, innermost first."""
    traceback = output.partition(line)[0].rpartition("\n___")[2]
    frames = _PYTEST_FRAME.findall(traceback)[::-1][:_MOST_FRAMES]
    return [f"{function} ({os.path.abspath(file)}:{number})" for file, number, function in frames]

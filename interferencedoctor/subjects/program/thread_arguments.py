"""Finds the numbers of threads that the user asks for, where there are fewer CPUs."""

import re
from collections.abc import Iterator

from ...interventions.change_number import BEFORE_VALUE
from ...model.costs import ThreadArgument
from .attribution import Attribution, location

_NAME = r"[\w-]{0,40}(?i:threads?|thread[-_]?(?:count|num)|n_jobs)"
_IN_SOURCE = re.compile(rf"(?<![\w-])({_NAME}){BEFORE_VALUE}(\d{{1,4}})\b(?![.\d])")
_IN_COMMAND = re.compile(rf"(?<!\S)((?=-){_NAME})[= ](\d{{1,4}})(?!\S)")
_LONGEST_LINE = 500
_MOST = 5


def _all(run: Attribution, command: list[str]) -> Iterator[ThreadArgument]:
    for name, value in _IN_COMMAND.findall(" ".join(word for word in command if " " not in word)):
        yield ThreadArgument(name, int(value))
    for path in dict.fromkeys(run.files.values()):
        for number, line in enumerate(run.source_lines(path), 1):
            code = line[:_LONGEST_LINE].partition("#")[0]
            for name, value in (
                _IN_SOURCE.findall(code) if re.search("(?i)thread|jobs", code) else ()
            ):
                yield ThreadArgument(name, int(value), location((path, number)))


def larger_than(cpus: int, run: Attribution, command: list[str]) -> list[ThreadArgument]:
    return [argument for argument in _all(run, command) if argument.value > cpus][:_MOST]

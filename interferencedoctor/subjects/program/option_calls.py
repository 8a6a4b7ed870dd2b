"""Finds the user's calls that take an object of options, so that a fix can go on that line."""

import ast
import contextlib
from collections.abc import Iterator, Sequence

from ...interventions.source import calls_of
from ...model.base import Location
from ...model.costs import OptionCall
from ...model.probe import Option, Probe
from .attribution import Attribution, location


def _described(call: ast.Call, option: Option, where: Location) -> OptionCall | None:
    """Return None if the options are given in any other way than by a variable."""
    given = call.args[option.position :][:1]
    given += [keyword.value for keyword in call.keywords if keyword.arg in (option.argument, None)]
    is_spread = any(isinstance(argument, ast.Starred) for argument in call.args)
    is_spread = is_spread or any(keyword.arg is None for keyword in call.keywords)
    if is_spread or not all(isinstance(value, ast.Name) for value in given):
        return None
    module = ast.unparse(call.func).rpartition(".")[0]
    return OptionCall(option.call, where, "".join(map(ast.unparse, given)), module)


def _in_file(run: Attribution, path: str, option: Option) -> Iterator[OptionCall | None]:
    source = "\n".join(line.rstrip("\n") for line in run.source_lines(path))
    with contextlib.suppress(SyntaxError, ValueError):
        for statement in ast.walk(ast.parse(source)) if option.call in source else ():
            if isinstance(statement, ast.stmt) and not hasattr(statement, "body"):
                for call in calls_of(statement, option.call):
                    yield _described(call, option, location((path, statement.lineno)))


def in_source(run: Attribution, probes: Sequence[Probe]) -> list[OptionCall]:
    """Return all the calls of each kind, or none of it if one of them cannot be edited."""
    options = {
        knob.option.call: knob.option for one in probes for knob in one.remedies if knob.option
    }
    paths = [path for path in dict.fromkeys(run.files.values()) if path.endswith(".py")]
    found: list[OptionCall] = []
    for option in options.values():
        calls = [call for path in paths for call in _in_file(run, path, option)]
        if all(calls):
            found += filter(None, calls)
    return found

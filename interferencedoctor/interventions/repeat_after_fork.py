"""Make an object anew in each forked child, by running the line that made it again."""

import ast
from collections.abc import Hashable

from ..model.base import Location
from .base import BaseIntervention, Edit, Setup
from .source import statement_at, with_call_after

# The parent's object is kept, since to free it would wait for threads that the child lacks.
_AGAIN = (
    '__import__("os").register_at_fork(after_in_child=lambda kept=[]: '
    "(kept.append({name}), exec({statement!r}, globals())))"
)


class RepeatAfterFork(BaseIntervention, frozen=True, kw_only=True, tag="repeat-after-fork"):
    line: Location

    def apply(self, setup: Setup) -> None:
        setup.edits.append(Edit(self.line, self.describe(), self._rewritten))

    def describe(self) -> str:
        return f"run {self.line} in each child, after the fork"

    @property
    def key(self) -> Hashable:
        return "repeat-after-fork", self.line

    def _rewritten(self, source: str) -> str:
        statement = statement_at(source, self.line.line)
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)]) if not _is_in_function(source, statement):
                again = _AGAIN.format(name=name, statement=ast.unparse(statement))
                return with_call_after(source, statement, again)
        raise ValueError(f"{self.line} does not assign to a global name")


def _is_in_function(source: str, statement: ast.stmt) -> bool:
    scopes = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, scopes) and node.lineno <= statement.lineno <= (node.end_lineno or 0):
            return True
    return False

"""The statements of a source file, and the names that each one uses."""

from __future__ import annotations

import ast
import re
import warnings
from typing import Any, Iterator, Tuple

# A name and what follows it: an attribute as text, a subscript as a tuple that holds its index if that is a name.
Path = Tuple[Any, ...]

_BODIES = ("body", "orelse", "finalbody", "handlers", "cases")
_OPERATIONS = (ast.Call, ast.For, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Subscript, ast.AugAssign)
_COMMENT = re.compile(r"""\s+#[^'"]*$""")
_SETS_STATE = re.compile(r"affinity|environ|putenv|signal|dlopenflags|threadpool_limits|num_?threads", re.IGNORECASE)


class Statement:
    """A simple statement, or the head of a compound one."""

    def __init__(self, line: int, nodes: list[ast.AST], lines: list[str]) -> None:
        self.line = line
        parts = [node for node in nodes if not hasattr(node, "body")]
        self.last = max([line] + [getattr(node, "end_lineno", None) or getattr(node, "lineno", 0) for node in parts])
        self.text = " ".join(_COMMENT.sub("", text).strip() for text in lines[line - 1 : self.last])[:200]
        self.sets_state = bool(_SETS_STATE.search(self.text))
        self.imports = [module for node in nodes for module in _imported(node)]
        self.calls = [path for path in (_path(node.func) for node in nodes if isinstance(node, ast.Call)) if path]
        inner = {id(node.value) for node in nodes if isinstance(node, (ast.Attribute, ast.Subscript))}
        updated = any(isinstance(node, ast.AugAssign) for node in nodes)
        read = (node for node in nodes if id(node) not in inner and (updated or not _is_assigned_name(node)))
        self.operands = [path for path in dict.fromkeys(map(_path, read)) if path and path not in self.calls][:12]
        self.operations = sum(isinstance(node, _OPERATIONS) for node in nodes)


def _is_assigned_name(node: ast.AST) -> bool:
    return isinstance(node, (ast.Name, ast.Attribute)) and not isinstance(node.ctx, ast.Load)


def _imported(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    return [node.module] if isinstance(node, ast.ImportFrom) and node.module and not node.level else []


def _path(node: ast.AST) -> Path:
    if isinstance(node, ast.Name):
        return (node.id,)
    start = _path(node.value) if isinstance(node, (ast.Attribute, ast.Subscript)) else ()
    if start and isinstance(node, ast.Subscript):
        index: Any = node.slice.value if type(node.slice).__name__ == "Index" else node.slice  # type: ignore[attr-defined]
        return (*start, (getattr(index, "id", None),))
    return (*start, node.attr) if start and isinstance(node, ast.Attribute) else ()


def _head(statement: ast.AST) -> Iterator[ast.AST]:
    """Outermost first, without the statements nested in it."""
    yield statement
    for name, value in ast.iter_fields(statement):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and name not in _BODIES:
                yield from ast.walk(child)


class Source:
    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self._lines = [line.decode("utf-8-sig", "replace") for line in data.splitlines()]
        self._nodes: dict[int, list[ast.stmt]] = {}
        self._statements: dict[int, Statement] = {}
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                tree = ast.parse(data)
        except (SyntaxError, ValueError, RecursionError):
            return
        for node in ast.walk(tree):
            if isinstance(node, ast.stmt):
                self._nodes.setdefault(node.lineno, []).append(node)

    def statement(self, line: int) -> Statement:
        """The statement that a line belongs to. Those that share a line count as one."""
        start = next((number for number in range(line, 0, -1) if number in self._nodes), line)
        statement = self._starting(start)
        return statement if line <= statement.last else self._starting(line)

    def _starting(self, line: int) -> Statement:
        if line not in self._statements:
            nodes = [node for statement in self._nodes.get(line, ()) for node in _head(statement)]
            self._statements[line] = Statement(line, nodes, self._lines)
        return self._statements[line]

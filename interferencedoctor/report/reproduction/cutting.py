"""A script as statements that can be cut out, one at a time or many at once."""

import ast
import builtins
import copy
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from ...model.base import Location
from ...words import file_name

Statement = tuple[int, int]  # the line and the column at which it starts
_ALWAYS_BOUND = {*dir(builtins), "__file__"}
_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef
_DECLARATIONS = *_FUNCTIONS, ast.ClassDef, ast.Import, ast.ImportFrom, ast.Global, ast.Nonlocal


def _start(node: ast.stmt) -> Statement:
    return node.lineno, node.col_offset


def _statements(node: ast.AST) -> Iterator[ast.stmt]:
    """Yield the statements inside a node, at any depth, in the order of the text."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        if not isinstance(child, ast.expr):
            yield from _statements(child)


def _own_parts(node: ast.AST) -> Iterator[ast.AST]:
    """Yield a statement's nodes, but for those of the statements inside it."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt):
            yield from _own_parts(child)


def _bound(tree: ast.Module) -> set[str]:
    names = set(_ALWAYS_BOUND)
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name):
                names.add(name)
            case ast.alias(module, alias):
                names.add(alias or module.partition(".")[0])
            case _:
                names.add(getattr(node, "name", "") or "")
    return names


def _imported(node: ast.AST) -> list[str]:
    """Return the top-level modules that a statement imports. A relative import gives `.`."""
    if isinstance(node, ast.Import):
        return [alias.name.partition(".")[0] for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return ["." if node.level else (node.module or "").partition(".")[0]]
    return []


def _lines(tree: ast.Module) -> list[str]:
    return list(filter(None, ast.unparse(tree).split("\n")))


def imported_by(lines: list[str]) -> list[str]:
    modules = (
        module for node in ast.walk(ast.parse("\n".join(lines))) for module in _imported(node)
    )
    return list(dict.fromkeys(modules))


class _Cutter(ast.NodeTransformer):
    def __init__(self, cut: Collection[Statement]) -> None:
        self._cut = cut

    def visit(self, node: ast.AST) -> ast.AST | None:
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if isinstance(node, ast.stmt) and (_start(node) in self._cut or is_text):
            return None
        had_finally = bool(getattr(node, "finalbody", None))
        self.generic_visit(node)
        if getattr(node, "body", None) == [] and not isinstance(node, ast.Module):
            node.body = [ast.Pass(lineno=0, col_offset=0)]  # type: ignore[attr-defined]
        if had_finally and isinstance(node, ast.Try) and not node.finalbody:
            node.finalbody = [ast.Pass(lineno=0, col_offset=0)]
        return node


@dataclass(frozen=True)
class Script:
    file: str
    whole: ast.Module
    cut: frozenset[Statement] = frozenset()

    def _tree(self) -> ast.Module:
        tree = copy.deepcopy(self.whole)
        _Cutter(self.cut).visit(tree)
        return tree

    @property
    def statements(self) -> list[Statement]:
        return [_start(node) for node in _statements(self._tree()) if node.lineno]

    def by_depth(self) -> list[list[Statement]]:
        """Return the statements of the top level, then those right inside them, and so on."""
        columns: dict[int, list[Statement]] = {}
        for statement in self.statements:
            columns.setdefault(statement[1], []).append(statement)
        return [columns[column] for column in sorted(columns)]

    def lines(self) -> list[str]:
        return _lines(self._tree())

    def without(self, statements: Collection[Statement]) -> "Script":
        """Cut the statements, and then all that need a name which only those gave."""
        script = replace(self, cut=self.cut.union(statements))
        tree = script._tree()
        bound = _bound(tree)
        if "*" in bound:
            return script
        orphans = []
        for statement in _statements(tree):
            names = [node.id for node in _own_parts(statement) if isinstance(node, ast.Name)]
            if not bound.issuperset(names):
                orphans.append(_start(statement))
        return script.without(orphans) if orphans else script

    def without_imports_of(self, modules: Collection[str]) -> "Script":
        own = {*modules, "."}
        nodes = _statements(self.whole)
        return self.without([_start(node) for node in nodes if own.intersection(_imported(node))])

    def only_reached(self, reached: Collection[int]) -> "Script":
        """Cut what the program did not run, so that no later cut can open the way to it.

        A function of which no line is known may have run in a process that left no record.
        """

        def ran(node: ast.stmt) -> bool:
            return any(node.lineno <= line <= (node.end_lineno or 0) for line in reached)

        def unreached(node: ast.AST) -> Iterator[Statement]:
            for child in ast.iter_child_nodes(node):
                if isinstance(child, _FUNCTIONS) and not any(map(ran, child.body)):
                    continue
                is_declaration = isinstance(child, _DECLARATIONS)
                if isinstance(child, ast.stmt) and not is_declaration and not ran(child):
                    yield _start(child)
                yield from unreached(child)

        return self.without(list(unreached(self.whole)))

    def statement_on(self, line: int) -> Statement | None:
        """Return the statement that `lines` puts on a line, counted from 1."""
        written = ast.parse("\n".join(self.lines()))
        for ours, theirs in zip(_statements(self._tree()), _statements(written)):
            if theirs.lineno == line and ours.lineno:
                return _start(ours)
        return None

    def with_code_after(self, place: Location, code: str) -> list[str]:
        """Return the lines with code after one of the script's, or none if that one is cut."""
        tree = self._tree()
        is_ours = file_name(place.file) == file_name(self.file)
        for node in ast.walk(tree) if is_ours else ():
            for _, block in ast.iter_fields(node):
                for index, one in enumerate(block if isinstance(block, list) else []):
                    if isinstance(one, ast.stmt) and one.lineno == place.line:
                        block[index + 1 : index + 1] = ast.parse(code).body
                        return _lines(tree)
        return []

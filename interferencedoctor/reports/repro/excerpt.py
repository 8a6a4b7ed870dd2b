"""Cuts from Python files the top-level statements that some names need, with their own comments and layout."""

from __future__ import annotations

import ast
import tokenize
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class _Statement:
    defines: frozenset[str]
    uses: frozenset[str]
    text: str
    kind: type[ast.stmt]


def read_source(path: Path) -> str:
    with tokenize.open(path) as file:
        return file.read()


def _names(node: ast.AST, context: type[ast.expr_context]) -> frozenset[str]:
    return frozenset(each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, context))


def _statements(path: Path) -> Iterator[_Statement]:
    """A relative import is replaced by the statements of the file that it names."""
    lines = read_source(path).split("\n")
    for node in ast.parse("\n".join(lines)).body:
        first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
        text, uses = "\n".join(lines[first - 1 : node.end_lineno]), _names(node, ast.Load)
        if isinstance(node, ast.ImportFrom) and node.level:
            yield from _statements(path.with_name(f"{node.module}.py")) if node.module else ()
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            source = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                name = (alias.asname or alias.name).partition(".")[0]
                yield _Statement(frozenset([name]), uses, f"{source}import {ast.unparse(alias)}", ast.Import)
        elif isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            local = _names(node, ast.Store) | {each.arg for each in ast.walk(node) if isinstance(each, ast.arg)}
            yield _Statement(frozenset([node.name]), uses - local, text, ast.FunctionDef)
        else:
            yield _Statement(_names(node, ast.Store), uses, text, ast.Assign)


@dataclass(frozen=True)
class Excerpt:
    imports: str
    body: str
    names: frozenset[str]  # all that it defines or expects


def excerpt(path: Path, wanted: Collection[str], given: Collection[str] = ()) -> Excerpt:
    """`given` names are the caller's to define. Annotations stay, so the text needs `annotations` from the future."""
    statements = [each for each in _statements(path) if each.defines.isdisjoint(given)]
    needed = set(wanted)
    while more := {name for each in statements if each.defines & needed for name in each.uses} - needed:
        needed |= more
    kept = {each.text: each.kind for each in statements if each.defines & needed}
    imports = sorted(text for text in kept if kept[text] is ast.Import)
    modules = ", ".join(text.removeprefix("import ") for text in imports if text.startswith("import "))
    imports = ([f"import {modules}"] if modules else []) + [text for text in imports if text.startswith("from ")]
    body = "".join(
        f"\n{text}\n\n" if kind is ast.FunctionDef else f"{text}\n"
        for text, kind in kept.items()
        if kind is not ast.Import
    )
    return Excerpt("\n".join(imports), body.replace("\n\n\n", "\n\n").strip(), frozenset(needed))

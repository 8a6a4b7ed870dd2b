"""Reads the statements of a source file, and the names that each one uses.

Patterns do the reading, and not `ast`: the compiler prints warnings, and is slow on a large file.
"""

from __future__ import annotations

import re
from keyword import iskeyword
from types import CodeType
from typing import Any, Sequence, Tuple

from .ownership import Text

# A name and what follows it: an attribute as text, a subscript as a tuple with its index's text.
Path = Tuple[Any, ...]

_LARGEST_FILE = 1 << 20  # bytes; in a larger one, which is data, each line counts as a statement
_LONGEST_STATEMENT = 40  # lines that are read of it
_MOST_OPERANDS = 12
_STRING_OR_COMMENT = re.compile(
    r"(?s)#[^\n]*"
    r"|'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''|'[^'\\\n]*(?:\\.[^'\\\n]*)*'"
    r'|"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""|"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
)
_BLOCK = re.compile(r"([ \t]*)(?:async +)?(?:(for|while)|(def|class))?\b")
_COMMENT = re.compile(r"""\s+#[^'"]*$""")
_SETS_STATE = re.compile(
    r"affinity|environ|putenv|signal|dlopenflags|threadpool_limits|num_?threads", re.IGNORECASE
)
_IMPORT = re.compile(r"(?:^|[:;] *)(?:from +([\w.]+) +import\b|import +([^;]+))")
_TARGETS = re.compile(r"^([\w\s,.*()]+?)(?::[^=]*)?=(?!=)|\bfor +([\w\s,()]+?) +in\b|\bas +(\w+)")
_PATH = re.compile(r"""(?<![\w.])(?=(\w+)((?:\.\w+|\[[^\[\]]*\])*)(\(|=(?!=)|")?)""")
_PART = re.compile(r"\.(\w+)|\[([^\[\]]*)\]")
_OPERATION = re.compile(r"[\w)\]][(\[]|\*\*|//|<<|>>|[<>=!]=|[-+*/%@&|^~<>]|^(?:async +)?for\b")


class Statement:
    """A simple statement, or the head of a compound one. Those that share a line count as one.

    It holds only tuples of text, which the program's garbage collections do not go through.
    """

    __slots__ = (
        "line",
        "last",
        "text",
        "sets_state",
        "imports",
        "assigned",
        "calls",
        "operands",
        "operations",
    )

    def __init__(self, line: int, last: int, written: Sequence[str], code: Sequence[str]) -> None:
        """`written` are its lines as they stand, and `code` lacks their strings and comments."""
        self.line, self.last = line, last
        self.text = " ".join(_COMMENT.sub("", text[:400]).strip() for text in written)[:200]
        self.sets_state = bool(_SETS_STATE.search(self.text))
        self.imports: tuple[str, ...] = ()
        self.assigned: tuple[str, ...] = ()  # such as `frame` or `self.model`
        self.calls: tuple[Path, ...] = ()
        self.operands: tuple[Path, ...] = ()
        self.operations = 0
        self._read(" ".join(text[:400].strip(" \t\\") for text in code))

    def _read(self, code: str) -> None:
        for module, modules in _IMPORT.findall(code):
            self.imports += tuple(
                name.split()[0] for name in (module or modules).split(",") if name.strip()
            )
        if self.imports or code.startswith(("def ", "async def ", "class ")):
            return
        self.operations = len(_OPERATION.findall(code))
        for name, parts, follower in _PATH.findall(_TARGETS.sub(self._take_targets, code)):
            if iskeyword(name) or name[0].isdigit() or follower in ("=", '"'):
                continue
            path = (name, *(attribute or (index,) for attribute, index in _PART.findall(parts)))
            if follower and path not in self.calls:
                self.calls += (path,)
            elif not follower and path not in self.operands and len(self.operands) < _MOST_OPERANDS:
                self.operands += (path,)

    def restricted_to(self, code: CodeType) -> Statement:
        """Return the part that a comprehension or lambda runs, without the call around it."""
        names = {*code.co_names, *code.co_varnames, *code.co_freevars}
        part = Statement(self.line, self.last, [], [])
        part.text, part.operations = self.text, self.operations
        part.calls = tuple(path for path in self.calls if names.issuperset(_names_along(path)))
        part.operands = tuple(
            path for path in self.operands if names.issuperset(_names_along(path))
        )
        return part

    def _take_targets(self, match: re.Match[str]) -> str:
        """Note the names that are assigned to, and leave them out, since they are not read."""
        targets = match[1] or match[2] or match[3]
        if targets.count("(") != targets.count(")"):  # a call with a keyword argument
            return match[0]
        self.assigned += tuple(re.findall(r"[\w.]+", targets))
        return " "


def is_expression(code: CodeType) -> bool:
    """Tell whether the code is that of a comprehension or a lambda."""
    return code.co_name.startswith("<") and not code.co_name.startswith(("<module>", "<cell"))


def _names_along(path: Path) -> list[str]:
    return [part for part in path if isinstance(part, str)]


def _blank(match: re.Match[str]) -> str:
    """Drop a comment, and replace a string with an empty one that spans as many lines."""
    return "" if match[0][0] == "#" else '""' + "\\\n" * match[0].count("\n")


class Source:
    def __init__(self, text: Text) -> None:
        self.path, self.first_line, self.on_disk = text.path, text.first_line, text.on_disk
        written = text.data.decode("utf-8", "replace").lstrip("\ufeff").replace("\r\n", "\n")
        self._written = self._code = tuple(written.split("\n"))
        self._starts: dict[int, int] = {}  # by line, the first line of its statement
        self._ends: dict[int, int] = {}  # by statement, its last line
        # By statement, the line of the `def` or `class` that it is in, or 0.
        self._scopes: dict[int, int] = {}
        self._members: dict[int, tuple[int, ...]] = {}  # by scope, its statements
        # By statement, the line of the innermost loop that it is in or heads.
        self._loops: dict[int, int] = {}
        self._loop_ends: dict[int, int] = {}
        self._statements: dict[int, Statement] = {}
        if len(text.data) <= _LARGEST_FILE:
            self._code = tuple(_STRING_OR_COMMENT.sub(_blank, written).split("\n"))
            self._find_statements()
            self._find_blocks()

    def _find_statements(self) -> None:
        start = depth = 0
        for number, code in enumerate(self._code, 1):
            if not start and (not code or code.isspace()):
                continue
            start = self._starts[number] = start or number
            count = code.count
            depth += count("(") + count("[") + count("{") - count(")") - count("]") - count("}")
            if depth <= 0 and not code.endswith("\\"):
                self._ends[start] = number
                start = depth = 0

    def _find_blocks(self) -> None:
        blocks = [(-1, 0, 0)]  # the indentation, scope and loop of each that is open
        members: dict[int, list[int]] = {}
        for line in self._ends:
            code = self._code[line - 1]
            indentation = len(code) - len(code.lstrip())
            while blocks[-1][0] >= indentation:
                blocks.pop()
            _, scope, loop = blocks[-1]
            head = _BLOCK.match(code)
            if head and head[2]:
                loop = line
                blocks.append((indentation, scope, line))
            for _, outer_scope, outer_loop in blocks:
                if outer_loop and outer_scope == scope:
                    self._loop_ends[outer_loop] = line
            if head and head[3]:
                blocks.append((indentation, line, 0))
            self._scopes[line], self._loops[line] = scope, loop
            members.setdefault(scope, []).append(line)
        self._members = {scope: tuple(lines) for scope, lines in members.items()}

    def statement(self, line: int) -> Statement:
        """Return the statement that a line belongs to."""
        start = self._starts.get(line, line)
        if start not in self._statements:
            last = self._ends.get(start, start)
            lines = slice(start - 1, min(last, start + _LONGEST_STATEMENT))
            self._statements[start] = Statement(
                start, last, self._written[lines], self._code[lines]
            )
        return self._statements[start]

    def loop_around(self, line: int) -> tuple[int, int] | None:
        """Return the first and the last statement of the innermost loop around a statement."""
        loop = self._loops.get(line)
        return (loop, self._loop_ends[loop]) if loop else None

    def siblings(self, line: int) -> Sequence[int]:
        """Return the statements of the function, class or module that a statement is in."""
        return self._members[self._scopes[line]] if line in self._scopes else [line]

    def body(self, first_line: int) -> Sequence[int]:
        """Return the statements of the function that starts at a line, which may be a decorator."""
        line = first_line
        while line in self._ends and self._code[line - 1].lstrip().startswith("@"):
            line = self._ends[line] + 1
        return self._members.get(line, [line])

    def mentioning(self, word: str) -> list[Statement]:
        return [self.statement(number) for number, code in enumerate(self._code, 1) if word in code]

"""Keeps the user's source readable for redaction: whole tokens, never mixed into other text."""

import contextlib
import re
import tokenize
from collections.abc import Iterable

_NAMES_A_LINE = re.compile(r'File ".*", line \d+|.*:\d+: \w*Warning: ')


def start_of_quote(lines: list[str]) -> int:
    """Return the index of the line to quote the last one from.

    From inside a string, its words would pass for code.
    """
    start = len(lines) - 1
    in_code = [1]  # numbers of the lines that start outside any string
    with contextlib.suppress(tokenize.TokenError, SyntaxError):
        terminated = (line.rstrip("\n") + "\n" for line in lines)
        for token in tokenize.generate_tokens(terminated.__next__):
            if token.type in (tokenize.NL, tokenize.NEWLINE):
                in_code.append(token.start[0] + 1)
    return max(number for number in in_code if number - 1 <= max(start, 0)) - 1


def without_source(output: str, source_lines: Iterable[str]) -> str:
    """Drop the echoes of source: the line of a warning or a syntax error, and pytest's tests."""
    source = {line.strip() for line in source_lines}
    lines = output.splitlines()
    kept = []
    for earlier, line in zip(["", *lines], lines):
        is_echo = line.startswith(" ") and _NAMES_A_LINE.match(earlier.strip())
        if not is_echo and line.removeprefix(">").strip() not in source:
            kept.append(line)
    return "\n".join(kept)

"""Hides the strings and comments of quoted source."""

import contextlib
import io
import os
import re
import tokenize
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import accumulate

from . import harmless
from .harmless import HIDDEN

_OPENING = re.compile(r"""[A-Za-z]{0,3}("{3}|'{3}|"|')|#|\\""")
_MAGIC = re.compile(r"\s*[%!]+\w* ")  # of a notebook: what follows is no Python
_LEADS_TO_VALUE = re.compile(r"\s*(?:\]\s*=|[,:])\s*")
_LEAST_QUOTED = 40  # letters; no sentence cuts a line shorter


def _is_cut_f_string(token: str) -> bool:
    """Tell whether the token is an f-string that ends inside its braces.

    A newer Python lets an f-string hold its own kind of quote, where ours takes it to end.
    """
    return bool(re.match(r"(?i)r?[ft]r?['\"]", token)) and token.count("{") > token.count("}")


def _spans(source: str) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each string and comment.

    Where the text was cut, or is no Python, the last one runs to its end.
    """
    starts = [0, *accumulate(map(len, io.StringIO(source)))]
    reached = depth = opened = 0
    with contextlib.suppress(tokenize.TokenError, SyntaxError, ValueError):
        for token in tokenize.generate_tokens(io.StringIO(source).readline):
            kind = tokenize.tok_name[token.type]
            if not token.string.strip():
                continue
            if kind == "ERRORTOKEN":
                break
            start, end = (starts[line - 1] + column for line, column in (token.start, token.end))
            if not depth:
                opened = start
            if kind.endswith("STRING_START"):
                depth += 1
            elif kind.endswith("STRING_END"):
                depth -= 1
            if _is_cut_f_string(token.string):
                break
            if not depth:
                reached = end
                if kind in ("STRING", "COMMENT") or kind.endswith("STRING_END"):
                    yield opened, end
    if rest := source[reached:].lstrip():
        yield len(source) - len(rest), len(source)


def _parts(literal: str) -> tuple[str, str, str]:
    """Split a string or a comment into its opening, its contents and its closing."""
    opening = _OPENING.match(literal)
    if not opening:
        return "", literal, ""
    inside = literal[opening.end() :]
    quote = opening[1] or ""
    closing = quote if inside.endswith(quote) else ""
    return opening[0], inside.removesuffix(closing), closing


def contents(source: str) -> Iterator[str]:
    return (_parts(source[start:end])[1] for start, end in _spans(source))


def hide(source: str, modules: Collection[str] = ()) -> str:
    """Return the source with its strings and comments hidden.

    The settings of runtimes, versions and the names of modules stay, and so does the number of
    lines.
    """
    if magic := _MAGIC.match(source):
        return magic[0] + HIDDEN + "\n" * source.count("\n")
    shown, reached, earlier = "", 0, ""
    for start, end in _spans(source):
        opening, text, closing = _parts(source[start:end])
        between = source[reached:start]
        if _LEADS_TO_VALUE.fullmatch(between):
            variable = earlier
        else:
            variable = "".join(re.findall(r"(\w+) ?= ?$", between))
        is_known = (
            harmless.is_setting(text)
            or harmless.is_module(text, modules)
            or harmless.is_value_of(variable, text)
            or harmless.is_version(text)
            or text in modules
        )
        stays = not text.strip() or (closing and is_known)
        inside = text if stays else HIDDEN + "\n" * text.count("\n")
        shown += between + opening + inside + closing
        reached, earlier = end, text
    return shown + source[reached:]


def for_pasting(code: str, is_private: Callable[[str], bool]) -> str:
    """Return a fix's code without its private strings, or the comment of a line that it copies."""
    for start, end in reversed(list(_spans(code))):
        opening, text, closing = _parts(code[start:end])
        if opening == "#" and code[:start].rpartition("\n")[2].strip():
            code = code[:start].rstrip(" ") + code[end:]
        elif is_private(text):
            code = code[:start] + opening + HIDDEN + closing + code[end:]
    return code


class Quotes:
    """Finds lines of source in the sentences that quote them, whole or cut short."""

    def __init__(self, sources: Iterable[str], modules: Collection[str]) -> None:
        self._modules = modules
        self._by_start: dict[str, list[str]] = {}
        for source in set(map(str.strip, sources)):
            if hide(source, modules) != source:
                self._by_start.setdefault(source[:_LEAST_QUOTED], []).append(source)
        longest_first = sorted(self._by_start, key=len, reverse=True)
        self._start = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def hidden_in(self, text: str) -> str:
        shown = ""
        while found := self._start.search(text):
            before, text = text[: found.start()], text[found.start() :]
            shared = [os.path.commonprefix([text, source]) for source in self._by_start[found[0]]]
            quoted = max(shared, key=len)
            shown += before + hide(quoted, self._modules)
            text = text[len(quoted) :]
        return shown + text

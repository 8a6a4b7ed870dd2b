"""Redacts URLs down to the scheme and the host.

A path or a query is often all that a link needs to open.
"""

import re
from collections.abc import Iterator

from .harmless import HIDDEN
from .plain_words import is_plain

# The punctuation at its end belongs to the sentence.
URL = re.compile(
    r"""(?<![A-Za-z\d+])(?P<scheme>[A-Za-z][A-Za-z\d+]{0,30})://(?P<rest>\S*[^\s.,;:!?)\]}'"`])"""
)
_HOST = re.compile(r"(?:\[[\da-fA-F:]+\]|(?:<\w+>|[\w.-])+)(?::\d{1,5})?(?=[/?#]|$)")


def _host_in(rest: str) -> re.Match[str] | None:
    """Find the host in what follows `://`. A password may hold a slash, and a path an `@`."""
    first = _HOST.match(rest)
    if "@" not in rest or (first and "." in first[0]):
        return first
    for at in re.finditer("@", rest):
        host = _HOST.match(rest, at.end())
        if host and ("." in host[0] or "@" not in rest[host.end() :]):
            return host
    return None


def _private_parts(scheme: str, rest: str) -> Iterator[tuple[int, int]]:
    if scheme.endswith("file"):  # its folders go as those of any path do
        if query := re.search(r"(?<=[?#]).+", rest):
            yield query.span()
        return
    host = _host_in(rest)
    if not host:
        yield 0, len(rest)
        return
    if host.start() > 1:
        yield 0, host.start() - 1
    for label in re.finditer(r"[^.:]+", host[0]):
        if not is_plain(label[0]):
            yield host.start() + label.start(), host.start() + label.end()
    if host.end() + 1 < len(rest):
        yield host.end() + 1, len(rest)


def private_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield, in order, where the credentials of each URL lie, and all that follows its host."""
    for url in URL.finditer(text):
        for start, end in _private_parts(url["scheme"], url["rest"]):
            yield url.start("rest") + start, url.start("rest") + end


def hide(text: str) -> str:
    for start, end in reversed(list(private_spans(text))):
        if not re.fullmatch(r"<\w+>", text[start:end]):
            text = text[:start] + HIDDEN + text[end:]
    return text

"""Picks Chrome-trace events out of text one at a time, so that a damaged trace still reads."""

import json
import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any

from ..model.profile import Profile

_START = re.compile(r'\{\s{0,200}"(?:ph|cat|name|pid|tid|ts|dur|args|id|bp|s)"\s{0,200}:')
_FIELD = re.compile(r'"(?:ph|ts|dur)"\s{0,200}:')
_GAP = re.compile(r"\.\.\.|…")
_LONGEST_EVENT = 1 << 16
_decode = json.JSONDecoder(strict=False).raw_decode


def is_trace(text: str) -> bool:
    return bool(re.search(r'"traceEvents"\s{0,200}:|"ph"\s{0,200}:', text))


def events(text: str, profile: Profile) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each event with its line number. One that is not JSON is noted as unread."""
    text = re.sub(r"(?m)^(?:> ?)+", "", text.replace("\u00a0", " "))
    starts = (
        match.start() for match in _START.finditer(text) if not _is_value(text, match.start())
    )
    line = 1
    counted = 0  # newlines are counted up to here
    done = 0  # the end of the last event
    for start, following in pairwise(chain(starts, [len(text)])):
        if start < done:
            continue
        line += text.count("\n", counted, start)
        counted = start
        # Slices, because a JSON error counts the lines of all the text before it.
        event, length = _object(text[start:following])
        if event is None:
            event, length = _object(text[start : start + _LONGEST_EVENT])
        done = start + length
        if event and not event.keys().isdisjoint(("ph", "ts", "dur")):
            yield line, event
        if _FIELD.search(text, done, following):
            profile.note_unread(line, text[done : done + 400])
        elif following < len(text) and _GAP.search(text, done, following):
            profile.excerpt = True


def _is_value(text: str, start: int) -> bool:
    """Return whether the object at `start` is the value of a key, and so no event."""
    return text[max(0, start - 40) : start].rstrip().endswith(('":', '" :'))


def _object(text: str) -> tuple[dict[str, Any] | None, int]:
    """Return the JSON object that the text starts with, if any, and its length."""
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        return None, 0

"""What the messages of loaders and native runtimes mean. Each file holds those of one speaker."""

import re
from itertools import islice

from . import numpy_abi
from .message import Match, Message
from .pasted import readings

__all__ = ["MESSAGES", "Match", "matches"]

# Where two wordings fit the same words, or have the same name, the earlier one is taken.
MESSAGES: tuple[Message, ...] = (*numpy_abi.MESSAGES,)
_BEFORE_CUE = 1200  # characters, which is room for two paths
_MOST_REPEATS = 200


def matches(text: str) -> list[Match]:
    """Return what the known messages in the text mean, one for each kind.

    The earliest comes first, since later errors tend to follow from it. Warnings, and messages
    that only say that something else has failed, come last.
    """
    known: dict[str, Match] = {}
    for reading in readings(text):
        for match in _matches_in(reading):
            known.setdefault(match.name, match)
        if known:
            break
    return list(known.values())


def _matches_in(text: str) -> list[Match]:
    taken: list[re.Match[str]] = []
    first: dict[str, tuple[Message, re.Match[str]]] = {}
    for message in MESSAGES:
        places = [place for place in _places(message, text) if not _overlaps(place, taken)]
        taken += places
        if places:
            first.setdefault(message.name, (message, places[0]))
    ranked = sorted(first.values(), key=lambda pair: (pair[0].is_secondary, pair[1].start()))
    return [message.filled_in(place) for message, place in ranked]


def _places(message: Message, text: str) -> list[re.Match[str]]:
    cue = text.find(message.cue)
    if cue < 0:
        return []
    places = message.regex().finditer(text, max(0, cue - _BEFORE_CUE))
    return list(islice(places, _MOST_REPEATS))


def _overlaps(place: re.Match[str], others: list[re.Match[str]]) -> bool:
    return any(place.start() < other.end() and other.start() < place.end() for other in others)

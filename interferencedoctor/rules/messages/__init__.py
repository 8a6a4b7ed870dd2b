"""What the messages of loaders and native runtimes mean. Each file holds those of one speaker."""

import re
from itertools import islice

from . import (
    allocators,
    cuda,
    linux_loader,
    macos_loader,
    mkl,
    numpy_abi,
    openblas,
    openmp,
    qt,
    versions,
    windows_loader,
)
from .message import Match, Message
from .pasted import readings

__all__ = ["MESSAGES", "Match", "matches"]

# Where two wordings fit the same words, or have the same name, the earlier one is taken.
MESSAGES: tuple[Message, ...] = (
    *numpy_abi.MESSAGES,
    *versions.MESSAGES,
    *openmp.MESSAGES,
    *openblas.MESSAGES,
    *mkl.MESSAGES,
    *qt.MESSAGES,
    *cuda.MESSAGES,
    *allocators.MESSAGES,
    *linux_loader.MESSAGES,
    *macos_loader.MESSAGES,
    *windows_loader.MESSAGES,
)
_BEFORE_CUE = 1200  # characters, which is room for two paths
_AFTER_CUE = 3000  # room for a long C++ symbol
_MOST_REPEATS = 100
_Found = tuple[Message, re.Match[str]]


def matches(text: str) -> list[Match]:
    """Return what the known messages in the text mean, one for each kind.

    The earliest comes first, since later errors tend to follow from it. Warnings, and messages
    that only say that something else has failed, come last.
    """
    found = max(map(_found_in, readings(text)), key=_words_explained)
    found.sort(key=lambda pair: (pair[0].is_secondary, pair[1].start()))
    return [message.filled_in(place) for message, place in found]


def _found_in(text: str) -> list[_Found]:
    taken: list[re.Match[str]] = []
    first: dict[str, _Found] = {}
    for message in MESSAGES:
        places = [place for place in _places(message, text) if not _overlaps(place, taken)]
        taken += places
        if places:
            first.setdefault(message.name, (message, places[0]))
    return list(first.values())


def _words_explained(found: list[_Found]) -> int:
    """Count the words that matched. Lines that were joined in the wrong way match fewer."""
    return sum(len(place[0].split()) for _, place in found)


def _places(message: Message, text: str) -> list[re.Match[str]]:
    """Return the message's first occurrences in the text."""
    places = []
    for cue in islice(re.finditer(re.escape(message.cue), text), _MOST_REPEATS):
        start = max(0, cue.start() - _BEFORE_CUE)
        for place in message.regex.finditer(text, start, cue.end() + _AFTER_CUE):
            if place.end() > cue.start():
                if place.start() <= cue.start():
                    places.append(place)
                break
    return places


def _overlaps(place: re.Match[str], others: list[re.Match[str]]) -> bool:
    return any(place.start() < other.end() and other.start() < place.end() for other in others)

"""What an examination covered, and what it could not. "Clear" claims no more than this."""

from typing import Literal

from msgspec import Struct

# What only Linux shows. Every report from another system says so.
NOT_SHOWN = "pins, spinning, crowded thread pools, and which native code holds the time"
Cause = Literal[
    "budget",
    "interrupted",
    "failed",
    "memory",
    "refused",
    "no-scratch",
    "too-many",
    "shallow",
    "unavailable",
    "unprotected",
]


class Miss(Struct, frozen=True, omit_defaults=True):
    """A check that was not made, or not to its end. rules/checks.py lists the checks."""

    check: str
    cause: Cause
    subject: str = ""  # the library or the file concerned
    detail: str = ""  # in the words of the system, the tool or the probe file


class Coverage(Struct):
    planned: list[str] = []
    done: list[str] = []
    stopped: Cause | None = None  # why the rest of the plan was not reached
    missed: list[Miss] = []
    counts: dict[str, int] = {}  # how many observations of each kind were made

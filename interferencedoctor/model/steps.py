"""Lines of Python that may reproduce a finding. Only their trials tell whether they do."""

from typing import Literal

from msgspec import Struct

from .failure import Failure

MOST_LINES = 15


class Arm(Struct, frozen=True, omit_defaults=True):
    """The steps, changed for a control or by a cure."""

    lines: list[str]
    variables: dict[str, str | None] = {}


class Steps(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The lines for one finding, with their controls and their cure.

    `kind` says how the fault shows: they fail, they print a time, or they take longer than with the
    cure.
    """

    id: str  # of the finding
    kind: Literal["failure", "timing", "whole"]
    lines: list[str]
    variables: dict[str, str | None] = {}
    wrapper: list[str] = []  # a command such as `taskset -c 1`, which starts their Python
    pins: list[str] = []
    unpinned: list[str] = []  # the modules that they import, and that no package provides
    failure: Failure | None = None  # the one to show; null for an assertion, a crash or a hang
    # These must work. For a timing, it is the one to compare with.
    controls: list[Arm] = []
    cured: Arm | None = None
    is_cure_verified: bool = False  # then the steps must be well with it
    probed: list[str] = []  # libraries whose probe file the lines import
    subject: str = ""  # of their trials

    @property
    def healthy(self) -> Arm | None:
        """The arm that must not show the fault."""
        if self.kind == "timing":
            return self.controls[0]
        return self.cured if self.is_cure_verified else None

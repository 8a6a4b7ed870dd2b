"""Stacks, short enough to read."""

import re
from collections.abc import Sequence
from itertools import groupby

from ....words import count
from ..document import Code
from ..text import line

NAMELESS = re.compile(r"^0x[0-9a-f]+ (?=\()")


def stack(frames: Sequence[str], most: int) -> Code:
    """Return a stack of about `most` frames.

    The middle goes first: the inner end says what waits, and the outer end which line of the
    program.
    """
    lines = []
    for frame, run in groupby(NAMELESS.sub("native code ", line(frame, 240)) for frame in frames):
        repeats = len(list(run))
        lines.append(f"{frame}, {repeats} frames" if repeats > 1 else frame)
    if len(lines) > most + 1:
        outer = most // 3
        lines[most - outer : len(lines) - outer] = [f"... {count(len(lines) - most, 'frame')} ..."]
    return Code("\n".join(lines))

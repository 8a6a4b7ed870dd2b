"""Names the shared objects and symbols behind a failure, where they can be seen."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from ..host import binaries
from ..mechanisms.duplicate_runtime import SPOKEN_BY
from ..words import listed
from .context import Scan


def clashes(scan: Scan, order: list[str], message: str) -> Iterator[str]:
    symbol = re.search(r"undefined symbol: (\S+)", message)
    if symbol:
        yield f"Symbol not found: {symbol[1]}"
    loaded = {name: {each.path for each in scan.surveys[name].objects} for name in order}
    runtimes = (each for each in scan.record.environment.runtimes if set(each.loaded_by) & set(order))
    speaker = next((each for each in runtimes if each.is_openmp and binaries.printed(each.path, message)), None)
    if speaker:
        yield f"{SPOKEN_BY} {speaker.file}"
    for first, second in itertools.combinations(order, 2):
        ours, theirs = (sorted(loaded[one] - loaded[other]) for one, other in ((first, second), (second, first)))
        ours, theirs = ([path for path in paths if "lib-dynload" not in path] for paths in (ours, theirs))
        twins = [(a, b) for a in ours for b in theirs if ".cpython" not in a and binaries.stem(a) == binaries.stem(b)]
        yield from (f"Same name, different files: {first} loads {a}, {second} loads {b}" for a, b in twins[:3])
        if not twins and len(ours) <= 8 and len(theirs) <= 8:
            symbols = {path: binaries.exported(path) for path in ours + theirs}
            for a, b in itertools.product(ours, theirs):
                if common := sorted(symbols[a] & symbols[b]):
                    yield f"{a} and {b} both define {listed(common, 3)}"

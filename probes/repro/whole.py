from __future__ import annotations

import sys
import time
from typing import Any

from .common import run
from .data import BY_HAND, CURED, FAULT


def seconds(arm: Any) -> float:
    began = time.monotonic()
    return float("nan") if run(**arm) is None else time.monotonic() - began


def main() -> int:
    times = [seconds(arm) for _ in range(5) for arm in (FAULT, CURED or FAULT)]
    plain, cured = (
        sum(sorted(times[arm::2])[:3]) / 3 for arm in (0, 1)
    )  # other load only ever adds time
    print(
        f"{plain:.2f} s as it is;",
        f"{cured:.2f} s with the cure" if CURED else f"no cure to compare with. {BY_HAND}",
    )
    if not CURED or not plain >= 1.1 * cured:
        print("could not tell: only a gain from the cure would show the fault")
        return 3
    print(
        f"the fault {'does not show' if '--fix' in sys.argv else 'shows'}\n"
        f"ratio {plain / cured:.2f}"
    )
    return int("--fix" not in sys.argv)

from __future__ import annotations

import sys

from .common import run
from .data import BY_HAND, CONTROLS, CURED, FAULT


def main() -> int:
    if "--fix" in sys.argv and not CURED:
        print("This script cannot apply a cure.", BY_HAND)
        return 2
    outputs = [
        run(**arm)
        for _ in range(7)
        for arm in (CONTROLS[0], CURED if "--fix" in sys.argv else FAULT)
    ]
    times = [float(text.split()[-1]) for text in outputs if text]
    if len(times) < len(outputs):
        print("could not tell: a process failed")
        return 3
    control, tested = (
        sum(sorted(times[arm::2])[:3]) / 3 for arm in (0, 1)
    )  # other load only ever adds time
    print(f"{tested:.3f} ms a call, against {control:.3f} ms in the control")
    print(
        f"the fault {'shows' if tested >= 1.2 * control else 'does not show'}\n"
        f"ratio {tested / control:.2f}"
    )
    return int(tested >= 1.2 * control)

"""Separates a profile's time on the GPU from its time on the CPU.

The two pass side by side, so a row competes only with those of its own side.
"""

from msgspec.structs import replace

from ..model.profile import Profile, Side


def waiting_ms(profile: Profile) -> float:
    """Return how long the CPU waited for the GPU."""
    return sum(row.ms for row in profile.rows if row.side == "wait")


def bounding_side(profile: Profile) -> Side:
    """Return the side that works longer, which the other waits for."""
    return "gpu" if profile.gpu_ms and profile.gpu_ms >= profile.least_cpu_ms else "cpu"


def bounding(profile: Profile) -> Profile:
    """Return the profile with only the work of the bounding side, and that side's whole time."""
    side = bounding_side(profile)
    rows = [row for row in profile.rows if row.side == side]
    row_count = profile.row_count if len(rows) == len(profile.rows) else len(rows)
    return replace(profile, rows=rows, row_count=row_count, total_ms=profile.whole_ms(side))

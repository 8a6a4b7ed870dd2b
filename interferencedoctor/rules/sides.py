"""Separates a profile's time on the GPU from its time on the CPU.

The two pass side by side, so a row competes only with those of its own side.
"""

from msgspec.structs import replace

from ..model.profile import Profile


def waiting_ms(profile: Profile) -> float:
    """Return how long the CPU waited for the GPU."""
    return sum(row.ms for row in profile.rows if row.side == "wait")


def bounding(profile: Profile) -> Profile:
    """Return the profile with only the side that works longer, which the other waits for."""
    if not profile.gpu_ms:
        return profile
    side = "gpu" if profile.gpu_ms >= profile.cpu_ms else "cpu"
    ms = max(profile.gpu_ms, profile.cpu_ms)
    rows = [row for row in profile.rows if row.side == side]
    return replace(profile, rows=rows, row_count=len(rows), total_ms=ms)

"""A profile's time on the GPU and its time on the CPU. They pass side by side, so rows compete only within one."""

from msgspec.structs import replace

from ..model.profile import Profile


def waiting_ms(profile: Profile) -> float:
    return sum(row.ms for row in profile.rows if row.side == "wait")


def bounding(profile: Profile) -> Profile:
    """The rows of the side that works longer, which the other waits for."""
    if not profile.gpu_ms:
        return profile
    side, ms = (
        ("gpu", profile.gpu_ms) if profile.gpu_ms >= profile.cpu_ms else ("cpu", profile.cpu_ms)
    )
    rows = [row for row in profile.rows if row.side == side]
    return replace(profile, rows=rows, row_count=len(rows), total_ms=ms)

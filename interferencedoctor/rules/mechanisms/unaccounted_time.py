"""The rows of a profile do not add up to the time that passed."""

from collections.abc import Iterator

from ...model.findings import Finding
from ...model.profile import Profile
from ...words import count, duration, listed
from ..costs import note, share
from ..mechanism import Evidence, Mechanism
from ..thresholds import BOOKKEEPING_MS, UNACCOUNTED

NAME = "unaccounted-time"
_OUTSIDE = [
    "Time the steps around the model one by one: preparing the input, copying it to the device, fetching the output.",
    "A faster layer cannot win back time that is in no row.",
]
_MISSING = "A missing layer may have been fused with another, or may run on the CPU, where this profiler is blind."


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    profile = record.profile
    if not profile:
        return
    shortfalls = list(_shortfalls(profile))
    if shortfalls:
        title, advice = shortfalls[0][0], list(_OUTSIDE)
    elif profile.missing_ids:
        title, advice = f"The table lacks {count(profile.missing_count, 'layer')}", []
    else:
        return
    details = [sentence for _, sentence in shortfalls] + list(_caveats(profile))
    yield note(record, NAME, title, details, advice + ([_MISSING] if profile.missing_ids else []))


def _shortfalls(profile: Profile) -> Iterator[tuple[str, str]]:
    """A title and its evidence, against the clock and then against the profiler's own total."""
    seen, stated = profile.accounted_ms, (profile.stated_total_ms or 0) / max(profile.runs, 1)
    own_total = stated if stated - seen >= BOOKKEEPING_MS else None
    for clock, whole in (profile.clock or ("", None), ("the profiler's own total", own_total)):
        if whole and whole - seen >= UNACCOUNTED * whole:
            lost = share(whole - seen, whole)
            sums = f"The profile accounts for {duration(seen)}, and {clock} says {duration(whole)}"
            yield (
                f"{lost} of the time is in no row",
                f"{sums}: {duration(whole - seen)} ({lost}) is unaccounted for",
            )


def _caveats(profile: Profile) -> Iterator[str]:
    if profile.missing_ids:
        ids = [str(id) for id in profile.missing_ids]
        more = f"{', '.join(ids[:12])} and {profile.missing_count - 12} more"
        names = listed(ids, 12) if len(ids) <= 12 else more
        yield f"Layer {names} is missing" if len(ids) == 1 else f"Layers {names} are missing"
    if profile.runs > 1:
        yield f"Times are for one run: the mean of {profile.runs}"
    if profile.stated_total_ms is None and (profile.excerpt or profile.unread_count):
        yield "Rows were left out or could not be read, and may hold some of the time"


MECHANISM = Mechanism(name=NAME, findings=findings)

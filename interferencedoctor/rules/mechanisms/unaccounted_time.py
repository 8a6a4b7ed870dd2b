"""The rows of a profile do not add up to the time that passed."""

from collections.abc import Iterator

from ...model.findings import Finding
from ...model.profile import Profile
from ...words import count, duration, listed
from ..costs import note, share
from ..mechanism import Evidence, Mechanism
from ..thresholds import BOOKKEEPING_MS, UNACCOUNTED

NAME = "unaccounted-time"
_MOST_NAMED = 12  # missing layers; the rest are only counted
_OUTSIDE = [
    "Time the steps around the model one by one: "
    "preparing the input, copying it to the device, fetching the output.",
    "A faster layer cannot win back time that is in no row.",
]
_MISSING = (
    "A missing layer may have been fused with another, "
    "or may run on the CPU, where this profiler is blind."
)


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    profile = record.profile
    if not profile:
        return
    shortfalls = list(_shortfalls(profile))
    if shortfalls:
        title, _ = shortfalls[0]
        advice = list(_OUTSIDE)
    elif profile.missing_ids:
        title = f"The table lacks {count(profile.missing_count, 'layer')}"
        advice = []
    else:
        return
    details = [sentence for _, sentence in shortfalls] + list(_caveats(profile))
    if profile.missing_ids:
        advice.append(_MISSING)
    yield note(record, NAME, title, details, advice)


def _shortfalls(profile: Profile) -> Iterator[tuple[str, str]]:
    """Yield a title and its evidence for the clock and the stated total, if the rows fall short."""
    seen = profile.accounted_ms
    stated = (profile.stated_total_ms or 0) / max(profile.runs, 1)
    clocks = [profile.clock] if profile.clock else []
    if stated - seen >= BOOKKEEPING_MS:
        clocks.append(("the profiler's own total", stated))
    for clock, whole in clocks:
        if whole and whole - seen >= UNACCOUNTED * whole:
            lost = share(whole - seen, whole)
            sums = f"The profile accounts for {duration(seen)}, and {clock} says {duration(whole)}"
            yield (
                f"{lost} of the time is in no row",
                f"{sums}: {duration(whole - seen)} ({lost}) is unaccounted for",
            )


def _caveats(profile: Profile) -> Iterator[str]:
    if profile.missing_ids:
        ids = [str(number) for number in profile.missing_ids]
        if len(ids) <= _MOST_NAMED:
            names = listed(ids, _MOST_NAMED)
        else:
            names = f"{', '.join(ids[:_MOST_NAMED])} and {profile.missing_count - _MOST_NAMED} more"
        yield f"Layer {names} is missing" if len(ids) == 1 else f"Layers {names} are missing"
    if profile.runs > 1:
        yield f"Times are for one run: the mean of {profile.runs}"
    if profile.stated_total_ms is None and profile.lacks_rows:
        yield "Rows were left out or could not be read, and may hold some of the time"


MECHANISM = Mechanism(name=NAME, findings=findings)

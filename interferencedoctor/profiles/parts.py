"""A file may hold several tables or sessions. Runs of one model are added up; all else is kept apart, and named."""

from msgspec.structs import replace

from ..model.profile import Part, Profile, Row

_MOST_PARTS = 50
Piece = tuple[str, Profile]  # with its place in the file, such as "at line 5"


def _key(row: Row) -> tuple[object, ...]:
    return row.id, row.name, row.kind, row.side


def _added(runs: list[Profile]) -> Profile:
    if not runs[1:]:
        return runs[0]
    rows: dict[tuple[object, ...], Row] = {}
    for row in (row for run in runs for row in run.rows):
        seen = rows.get(_key(row))
        sums = seen and {
            "ms": seen.ms + row.ms,
            "calls": seen.calls + row.calls,
            "nested": seen.nested + row.nested,
        }
        rows[_key(row)] = replace(row, **sums) if sums else row
    totals = [run.stated_total_ms for run in runs if run.stated_total_ms is not None]
    times = {
        name: sum(getattr(run, name) for run in runs)
        for name in ("total_ms", "gpu_ms", "cpu_ms", "runs")
    }
    stated = sum(totals) if len(totals) == len(runs) else None
    return replace(
        runs[0], rows=list(rows.values()), row_count=len(rows), stated_total_ms=stated, **times
    )


def _of_totals(totals: list[Piece], has_rows: bool) -> list[Part]:
    """RKNN times a frame with no rows, or its rows in a slower mode. The first kind is the truer clock."""
    return [
        Part(
            f"the total {place}",
            each.stated_total_ms or 0,
            "unused" if index else "clock" if has_rows else "counted",
        )
        for index, (place, each) in enumerate(totals)
    ]


def combine(pieces: list[Piece], noun: str) -> Profile:
    """The costliest model is the one that is examined."""
    totals = [
        (place, each)
        for place, each in pieces
        if not each.rows and each.stated_total_ms is not None
    ]
    tables = [(f"the {noun} {place}", each) for place, each in pieces if each.rows]
    timed = [(name, each) for name, each in tables if each.total_ms] or tables[:1]
    models: dict[frozenset[object], list[Piece]] = {}
    for name, each in timed:
        models.setdefault(frozenset(map(_key, each.rows)), []).append((name, each))
    ranked = sorted(models.values(), key=lambda runs: -runs[0][1].total_ms / runs[0][1].runs)
    own = ranked[0] if ranked else (totals or pieces)[:1]
    parts = [Part(name, each.total_ms) for name, each in own if each.rows]
    parts += [Part(name, each.total_ms, "unexamined") for runs in ranked[1:] for name, each in runs]
    parts += [
        Part(f"{name}, in which all is zero", 0, "unused")
        for name, each in tables
        if ranked and not each.total_ms
    ]
    parts += _of_totals(totals, bool(ranked))
    profile = _added([each for _, each in own])
    parts.sort(key=lambda part: part.use not in ("clock", "unexamined"))
    return replace(profile, parts=[*(parts if parts[1:] else ()), *profile.parts][:_MOST_PARTS])

"""Makes one profile of the several tables or sessions that a file may hold.

Runs of one model are added up. All else is kept apart, and named.
"""

from itertools import chain

from msgspec.structs import replace

from ..model.profile import Part, Profile, Row

_MOST_PARTS = 50  # that a report lists
Piece = tuple[str, Profile]  # with its place in the file, such as "at line 5"


def _key(row: Row) -> tuple[object, ...]:
    return row.id, row.name, row.kind, row.side


def _summed(tables: list[list[Row]]) -> list[Row]:
    rows: dict[tuple[object, ...], Row] = {}
    for row in chain.from_iterable(tables):
        if seen := rows.get(_key(row)):
            row = replace(
                row,
                ms=seen.ms + row.ms,
                calls=seen.calls + row.calls,
                nested=seen.nested + row.nested,
            )
        rows[_key(row)] = row
    return list(rows.values())


def _added(runs: list[Profile]) -> Profile:
    """Add up the runs of one model, row by row."""
    if len(runs) == 1:
        return runs[0]
    rows = _summed([run.rows for run in runs])
    rankings = [run.ranking for run in runs]
    totals = [run.stated_total_ms for run in runs if run.stated_total_ms is not None]
    return replace(
        runs[0],
        rows=rows,
        ranking=_summed(rankings) if all(rankings) else [],
        row_count=len(rows),
        stated_total_ms=sum(totals) if len(totals) == len(runs) else None,
        total_ms=sum(run.total_ms for run in runs),
        gpu_ms=sum(run.gpu_ms for run in runs),
        cpu_ms=sum(run.cpu_ms for run in runs),
        runs=sum(run.runs for run in runs),
    )


def _of_totals(totals: list[Piece], has_rows: bool) -> list[Part]:
    """Return a part for each total that stands without rows. Only the first is used.

    RKNN times a frame with no rows, or its rows in a slower mode. The former is the truer clock.
    """
    parts: list[Part] = []
    for place, total in totals:
        name = f"the total {place}"
        ms = total.stated_total_ms or 0
        if parts:
            parts.append(Part(name, ms, "unused"))
        elif has_rows:
            parts.append(Part(name, ms, "clock"))
        else:
            parts.append(Part(name, ms, "counted"))
    return parts


def _by_model(tables: list[Piece]) -> list[list[Piece]]:
    """Group the tables that have the same rows, as runs of one model. The costliest comes first."""
    models: dict[frozenset[object], list[Piece]] = {}
    for name, table in tables:
        keys = frozenset(map(_key, table.rows))
        models.setdefault(keys, []).append((name, table))
    return sorted(models.values(), key=_first_run_ms, reverse=True)


def _first_run_ms(runs: list[Piece]) -> float:
    _, table = runs[0]
    return table.total_ms / table.runs


def combine(pieces: list[Piece], noun: str) -> Profile:
    """Return the profile of the costliest model, with every piece of the file among its parts."""
    tables: list[Piece] = []
    totals: list[Piece] = []
    for place, piece in pieces:
        if piece.rows:
            tables.append((f"the {noun} {place}", piece))
        elif piece.stated_total_ms is not None:
            totals.append((place, piece))
    timed = [(name, table) for name, table in tables if table.total_ms]
    models = _by_model(timed or tables[:1])
    examined = models[0] if models else (totals or pieces)[:1]

    parts = [Part(name, run.total_ms) for name, run in examined if run.rows]
    for runs in models[1:]:
        parts += [Part(name, run.total_ms, "unexamined") for name, run in runs]
    for name, table in tables:
        if not table.total_ms:
            parts.append(Part(f"{name}, in which all is zero", 0, "unused"))
    parts += _of_totals(totals, has_rows=bool(tables))
    parts.sort(key=lambda part: part.use not in ("clock", "unexamined"))
    if len(parts) == 1:
        parts = []  # it is the whole file

    profile = _added([run for _, run in examined])
    parts += profile.parts
    return replace(profile, parts=parts[:_MOST_PARTS])

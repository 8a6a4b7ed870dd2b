"""What the pipelines share."""

import contextlib
from collections.abc import Iterator
from functools import partial

from ..model.coverage import Miss
from ..model.record import Record
from ..platforms.reaper import Reaper
from ..stages import Stage
from ..strategies.cure import Cure


def curing(cure: Cure, is_optional: bool = False) -> list[Stage]:
    return [
        Stage("fixes", cure.cure, partial(cure.pending, "warning"), is_optional),
        Stage("combination", cure.combine, is_optional=is_optional),
    ]


@contextlib.contextmanager
def scratch(record: Record) -> Iterator[Reaper | None]:
    with contextlib.closing(Reaper()) as reaper:
        if not reaper.folder:
            record.coverage.missed.append(Miss("scratch", "no-scratch"))
        yield reaper if reaper.folder else None

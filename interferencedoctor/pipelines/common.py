"""What the pipelines share."""

import contextlib
from collections.abc import Iterator
from functools import partial

from ..model.coverage import Miss
from ..model.record import Record
from ..platforms.reaper import Reaper
from ..stages import Stage
from ..strategies.loop import Verifier


def fixing(verifier: Verifier) -> list[Stage]:
    return [
        Stage("fixes", verifier.cure, partial(verifier.pending, "warning")),
        Stage("combination", verifier.combine),
    ]


@contextlib.contextmanager
def scratch(record: Record) -> Iterator[Reaper | None]:
    with contextlib.closing(Reaper()) as reaper:
        if not reaper.folder:
            record.coverage.missed.append(Miss("scratch", "no-scratch"))
        yield reaper if reaper.folder else None

"""The latest reports, kept so that showing one in another format needs no second scan."""

import contextlib
import os
from datetime import datetime, timezone
from pathlib import Path

from ..errors import UsageError
from ..files import write_atomically
from ..model.report import Report
from ..platforms.current import system
from .storage import dumps

KEPT = 20


def folder() -> Path:
    return Path(system.cache_folder(), "interference-doctor")


def saved() -> list[Path]:
    """Return the files of the kept reports, oldest first."""
    return sorted(folder().glob("report-*.json"))


def save(report: Report) -> None:
    try:
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot create {folder()}: {error.strerror}") from None
    stamp = datetime.now(timezone.utc).strftime("%Y%m%dT%H%M%S.%f")
    write_atomically(folder() / f"report-{stamp}-{os.urandom(4).hex()}.json", dumps(report))
    for old in saved()[:-KEPT]:
        with contextlib.suppress(OSError):  # another scan may have been quicker
            old.unlink()


def latest() -> Path:
    reports = saved()
    if not reports:
        raise UsageError(
            f"there is no saved report in {folder()}. "
            "Run `interference-doctor scan`, or name a file."
        )
    return reports[-1]

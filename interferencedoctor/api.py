"""The Python API. It prints nothing, writes no file, and reads no settings."""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import asdict

from .errors import UsageError
from .model.findings import Finding, Fix
from .model.report import Report
from .progress import Progress
from .report import redaction, storage
from .rules.gate import Gate
from .rules.rejudging import judged_again
from .rules.report import diagnose

__all__ = ["Finding", "Fix", "Report", "UsageError", "check", "load_report", "scan"]
AnyPath = str | os.PathLike[str]
_WIDTH = 100


class _Displayed(Report, kw_only=True):
    """A report that shows as text in a REPL, and as HTML in a notebook."""

    def __repr__(self) -> str:
        from .report.render.terminal import Layout

        return "\n".join(text.plain for text in Layout(_WIDTH).report(self, "error"))

    def _repr_html_(self) -> str:
        from .report.render.html import fragment

        return fragment.render(self)


def _displayed(report: Report) -> Report:
    return _Displayed(**asdict(report))


def check(*, duration: float = 1, redact: bool = True) -> Report:
    """Examine the calling process, such as a notebook's kernel, as `attach` does.

    It waits for `duration` seconds, and changes nothing in the process.
    """
    from .attach.own_process import record_of_own_process

    if not duration > 0:
        raise UsageError(f"duration must be above 0, not {duration}")
    report = diagnose(record_of_own_process(duration))
    return _displayed(redaction.redact(report) if redact else report)


def scan(
    libraries: Iterable[str] = (),
    *,
    python: AnyPath | None = None,
    quick: bool = False,
    thorough: bool = False,
    everything: bool = False,
    probes: Iterable[AnyPath] = (),
    workers: int | None = None,
    budget: float | None = None,
    timeout: float = 60,
    video: AnyPath | None = None,
    image: AnyPath | None = None,
    seed: int | None = None,
    baseline: Report | AnyPath | None = None,
    ignore: Iterable[str] = (),
    allow_inconclusive: bool = False,
    redact: bool = True,
    progress: Progress | None = None,
) -> Report:
    """Do what `interference-doctor scan` does, and raise UsageError where that exits with 2.

    The libraries are loaded in other processes, never in the caller's. `report.exit_code()` is the
    gate's answer.
    """
    from .pipelines import scanning
    from .scanning.options import ScanOptions

    for name, number in {"workers": workers, "budget": budget, "timeout": timeout}.items():
        if number is not None and not number > 0:
            raise UsageError(f"{name} must be above 0, not {number}")
    if baseline is not None and not isinstance(baseline, Report):
        baseline = storage.load(Path(baseline))
    gate = Gate(_names(ignore), baseline, allow_inconclusive)
    options = ScanOptions(
        libraries=_names(libraries),
        python=None if python is None else os.fspath(python),
        probes=[Path(probe) for probe in probes],
        everything=everything,
        quick=quick,
        thorough=thorough,
        workers=workers,
        budget=budget,
        timeout=timeout,
        video=None if video is None else Path(video),
        image=None if image is None else Path(image),
        seed=seed,
    )
    report = diagnose(scanning.scan(options, progress or Progress()))
    return _displayed(gate.apply(redaction.redact(report) if redact else report))


def load_report(path: AnyPath) -> Report:
    """Read a JSON report, with the verdicts that its observations support.

    Raise UsageError if the file is not a report.
    """
    return judged_again(storage.load(Path(path)))


def _names(names: Iterable[str]) -> list[str]:
    """A lone string is one name, not a sequence of letters."""
    return [names] if isinstance(names, str) else list(names)

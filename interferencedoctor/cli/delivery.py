"""Where a report goes: stdout, files and the cache."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import dataclass

from ..errors import UsageError
from ..model.report import Record, Report
from ..reports import cache, storage
from ..system.files import check_writable, write_atomically
from . import screen, streams

ENDINGS = {".json": "json", ".md": "markdown", ".html": "html", ".xml": "junit"}


@dataclass(frozen=True)
class Delivery:
    options: Namespace

    @classmethod
    def checked(cls, options: Namespace) -> Delivery:
        for path in options.output:
            if path.suffix not in ENDINGS:
                raise UsageError(f"cannot tell the format of {path}: use {', '.join(ENDINGS)}")
            check_writable(path)
        return cls(options)

    def conclude(self, record: Record) -> int:
        from ..diagnose import diagnose

        report = diagnose(record)
        cache.save(report)
        return self.deliver(report)

    def _text(self, report: Report, form: str) -> str:
        if form == "json":
            return storage.dumps(report)
        from ..render import render

        return render(report, form, self.options.fail_on or "error")

    def deliver(self, report: Report) -> int:
        fail_on = self.options.fail_on or "error"
        for path in self.options.output:
            write_atomically(path, self._text(report, ENDINGS[path.suffix]))
        if self.options.format == "terminal":
            from ..render import terminal

            screen.paint(lambda console: terminal.show(report, console, fail_on))
        else:
            streams.show(self._text(report, self.options.format))
        return report.exit_code(fail_on)

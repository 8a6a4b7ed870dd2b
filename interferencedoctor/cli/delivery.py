"""Where a report goes: stdout, files and the cache."""

import os
from argparse import Namespace
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..errors import UsageError, suggestion
from ..files import check_writable
from ..model.record import Record
from ..model.report import FailOn, Report
from ..report import cache, earlier_files, storage
from ..report.fix_forms import form_for
from ..report.redaction import redact
from ..report.settings import read_settings
from ..rules.gate import Gate
from . import screen, streams
from .deployables import FixesOutput, ScriptsOutput
from .inputs import inputs_of
from .protection import Protection, check_distinct

_ENDINGS = {".json": "json", ".md": "markdown", ".html": "html", ".xml": "junit"}


def checked_outputs(
    paths: Sequence[Path], protection: Protection, forms: Collection[str] = tuple(_ENDINGS.values())
) -> dict[Path, str]:
    """Return each file of --output with its format. Refuse one that may not be written."""
    endings = {ending: form for ending, form in _ENDINGS.items() if form in forms}
    for path in paths:
        if path.suffix.lower() not in endings:
            raise UsageError(
                f"cannot tell the format of {path}: end its name with one of {', '.join(endings)}"
            )
        check_writable(path)
        protection.check(path, earlier_files.is_report)
    check_distinct(paths)
    return {path: endings[path.suffix.lower()] for path in paths}


def _check_apart(files: list[Path], scripts: ScriptsOutput) -> None:
    """Refuse a file of another output that --repro needs, for a script or as a folder."""
    for path in files:
        if scripts.may_write(path) or scripts.may_write(path.resolve()):
            raise UsageError(f"--repro may write {path} too. Give each output a name of its own.")
    check_distinct([*files, scripts.folder, *scripts.existing_files()])


def standing_baseline() -> list[Path]:
    """Return the baseline of pyproject.toml, if it names one.

    Only a report of --output may record it anew.
    """
    baseline = read_settings(Path.cwd()).baseline
    return [Path(baseline)] if baseline else []


def read_gate(options: Namespace, outputs: Collection[Path]) -> tuple[Gate, FailOn]:
    """Build the gate. The command line overrides pyproject.toml, and adds to what that ignores."""
    settings = read_settings(Path.cwd())
    baseline = options.baseline
    if not baseline and settings.baseline:
        baseline = Path(settings.baseline)
    is_missing = baseline and not os.path.exists(baseline)
    if is_missing and baseline.resolve() in map(Path.resolve, outputs):
        baseline = None  # this command records the first one
    gate = Gate(
        ignore=[*settings.ignore, *options.ignore],
        baseline=storage.load(baseline) if baseline else None,
        allow_inconclusive=options.allow_inconclusive or settings.allow_inconclusive,
    )
    return gate, options.fail_on or settings.fail_on


def is_thorough(options: Namespace, fail_on: FailOn) -> bool:
    """Tell whether to confirm warnings like errors, as is needed where they can fail the gate."""
    return bool(options.thorough or (fail_on == "warning" and not options.quick))


def _note_whole_fix(original: Report, redacted: Report) -> None:
    """Give the user the best fix with its real folders, which a redacted report cannot hold."""
    from ..report.render.content.fixes import FAILED, pasteable

    for whole, shown in zip(original.findings, redacted.findings):
        fix = whole.fixes[0] if whole.fixes else None
        if (
            fix
            and fix.status not in FAILED
            and (fix.env, fix.pins) != (shown.fixes[0].env, shown.fixes[0].pins)
        ):
            streams.note(f"The report hides your folders. With them, the fix for {whole.id} is:")
            for line in pasteable([fix], original)[0].text.splitlines():
                streams.note(f"  {line}")


@dataclass(frozen=True, kw_only=True)
class Delivery:
    stdout: str
    details: bool
    outputs: dict[Path, str]
    protection: Protection
    fix_file: FixesOutput | None
    scripts: ScriptsOutput | None
    redacts: bool
    gate: Gate
    fail_on: FailOn
    only: bool  # the report has been cut down to one finding
    follows_a_program: bool  # whose output may be on the screen

    @classmethod
    def checked(cls, options: Namespace, given: Report | None = None) -> "Delivery":
        """Check every destination before anything is measured.

        `given` is a saved report that is to be rendered.
        """
        inputs = list(inputs_of(options))
        protection = Protection(inputs, options.force)
        outputs = checked_outputs(options.output, protection)
        with_baseline = Protection([*inputs, *standing_baseline()], options.force)
        files = list(outputs)
        fix_file = None
        scripts = None
        if options.fixes:
            may_pin = options.command in ("run", "bisect", "report")
            form = form_for(options.fixes, options.fixes_format, may_pin)
            fix_file = FixesOutput(options.fixes, form, with_baseline, given)
            fix_file.check()
            files.append(options.fixes)
            check_distinct(files)
        elif options.fixes_format:
            raise UsageError("--fixes-format needs --fixes FILE")
        if getattr(options, "repro", None):
            scripts = ScriptsOutput(options.repro, with_baseline, given)
            scripts.check()
            _check_apart(files, scripts)
        gate, fail_on = read_gate(options, outputs)
        return cls(
            stdout=options.format,
            details=options.details,
            outputs=outputs,
            protection=protection,
            fix_file=fix_file,
            scripts=scripts,
            redacts=not options.no_redact,
            gate=gate,
            fail_on=fail_on,
            only=bool(getattr(options, "only", None)),
            follows_a_program=options.command == "run",
        )

    def conclude(self, record: Record) -> int:
        from ..rules.report import diagnose

        return self.deliver(diagnose(record), keep=True)

    def deliver(self, original: Report, keep: bool = False) -> int:
        """Send the report to every destination, and return the exit status.

        One destination that fails does not cost the others their copy of a long scan.
        """
        report = self.gate.apply(redact(original) if self.redacts else original)
        if keep:
            report = storage.as_saved(report)
            attempt(partial(cache.save, report), "the report is not kept for `report`: ")
        jobs: list[Callable[[], None]] = [
            partial(self._write, report, path) for path in self.outputs
        ]
        jobs.append(partial(self._print, report))
        if self.fix_file:
            jobs.append(partial(self.fix_file.write, original))
        if self.scripts:
            jobs.append(partial(self.scripts.write, report, original))
        done = [attempt(job) for job in jobs]
        if self.redacts:
            _note_whole_fix(original, report)
        for pattern in self.gate.unmatched(report):
            hint = suggestion(pattern, [finding.id for finding in report.findings])
            streams.note(f"No finding has the ignored id {pattern}.{hint}")
        return report.exit_code(self.fail_on) if all(done) else 2

    def _text(self, report: Report, form: str) -> str:
        if form == "json":
            return storage.dumps(report)
        from ..report.render import issue, render

        if self.only and form == "markdown":
            return issue.render(report)
        return render(report, form, self.fail_on)

    def _write(self, report: Report, path: Path) -> None:
        self.protection.write(path, self._text(report, self.outputs[path]), earlier_files.is_report)

    def _print(self, report: Report) -> None:
        if self.stdout == "terminal" and self.only:
            streams.show_document(self._text(report, "markdown"))
        elif self.stdout == "terminal":
            from ..report.render import terminal

            if self.follows_a_program:
                streams.note("interference-doctor run has ended. Its report:")
            screen.paint(lambda console: terminal.show(report, console, self.fail_on, self.details))
        else:
            streams.show_document(self._text(report, self.stdout))


def attempt(job: Callable[[], None], consequence: str = "") -> bool:
    """Write one output. Return False, and say why, if that fails."""
    try:
        job()
    except UsageError as error:
        streams.complain(f"{consequence}{error}")
        return False
    return True

"""The outputs that people go on to use and edit: the file of --fixes, and those of --repro."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .. import checksums
from ..errors import UsageError
from ..files import check_writable, write_atomically
from ..model.report import Report
from ..report import cache, earlier_files, fixes, storage
from ..report.fix_forms import Form
from ..report.redaction import redact
from ..words import count
from . import streams
from .protection import Protection, text_at


def _known_reports(given: Report | None) -> Iterator[Report]:
    """Yield the reports that a file with no checksum may have been written from."""
    if given:
        yield given
    for path in reversed(cache.saved()):
        with contextlib.suppress(UsageError):
            yield storage.load(path)


@dataclass
class FixesOutput:
    path: Path
    form: Form
    protection: Protection
    given: Report | None  # the report to render, for a command that measures nothing
    _recognised: str = ""  # the report that vouched for this text may leave the cache meanwhile

    def _is_earlier_output(self, text: str) -> bool:
        if text == self._recognised or earlier_files.holds_no_fixes(text):
            return True
        if not text.startswith(fixes.HEADER):
            return False
        for report in _known_reports(self.given):
            if earlier_files.is_fixes_file_of(text, report):
                self._recognised = text
                return True
        return False

    def check(self) -> None:
        check_writable(self.path)
        self.protection.check(self.path, self._is_earlier_output)

    def write(self, original: Report) -> None:
        """Write the fixes of the report before redaction, because a fix may need a real path."""
        file = fixes.collect(original, self.form)
        if not file.fixes and text_at(self.path).strip():
            streams.note(f"Left {self.path} as it is: there is no verified fix to carry.")
        else:
            text = checksums.with_comment(file.text(self.path), 1)
            self.protection.write(self.path, text, self._is_earlier_output)
            cured = count(len(file.cured), "finding")
            usage = self.form.usage_of(self.path)
            streams.note(f"Wrote {self.path}: verified fixes for {cured}. {usage}")
        for line in "\n".join(file.remarks).splitlines():
            streams.note(f"  {line}")


class ScriptsOutput:
    def __init__(self, folder: Path, protection: Protection, given: Report | None) -> None:
        self.folder = folder
        self._protection = protection
        self._given = given
        self._earlier_texts: set[str] | None = None

    def may_write(self, path: Path) -> bool:
        """Tell whether a script could get this path.

        Before the measuring, any mechanism may yet be found.
        """
        from ..report.reproduction import files as script_files
        from ..rules.mechanisms import MECHANISMS

        if os.path.realpath(path.parent) != os.path.realpath(self.folder):
            return False
        if self._given:
            return script_files.is_name_for(path.name, self._given)
        return script_files.is_name_for_any(path.name, MECHANISMS)

    def existing_files(self) -> list[Path]:
        return [path for path in sorted(self.folder.glob("repro_*")) if self.may_write(path)]

    def _is_earlier_output(self, text: str) -> bool:
        from ..inventory.catalog import probe_of
        from ..report.reproduction import files as script_files

        if self._earlier_texts is None:
            self._earlier_texts = set()
            for report in _known_reports(self._given):
                for shown in (report, redact(report)):
                    for script in script_files.scripts(shown, report, probe_of, self.folder):
                        self._earlier_texts.update(script.files.values())
        return text in self._earlier_texts

    def check(self) -> None:
        """Refuse a folder that cannot take the scripts.

        Create nothing, since the command may be refused later.
        """
        if os.path.exists(self.folder) and not self.folder.is_dir():
            raise UsageError(f"cannot write into {self.folder}: it is not a folder")
        missing = [path for path in (self.folder, *self.folder.parents) if not os.path.exists(path)]
        check_writable(missing[-1] if missing else self.folder / "requirements.txt")
        for path in self.existing_files():
            self._protection.check(path, self._is_earlier_output)

    def write(self, report: Report, original: Report) -> None:
        """Write each script with its requirements, or neither.

        One that is refused does not cost the others.
        """
        from ..inventory.catalog import probe_of
        from ..report.reproduction import files as script_files

        scripts = list(script_files.scripts(report, original, probe_of, self.folder))
        if not scripts:
            streams.note(
                "No script is written: no finding has steps to repeat. A harmless note has none."
            )
        refusals = []
        for script in scripts:
            try:
                self._write_files(script.with_checksums())
            except UsageError as error:
                refusals.append(str(error))
            else:
                streams.note(script.remark)
        if refusals:
            raise UsageError(" ".join(dict.fromkeys(refusals)))

    def _write_files(self, files: dict[Path, str]) -> None:
        for path in files:
            self._protection.check(path, self._is_earlier_output)
        for path, text in files.items():
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise UsageError(f"cannot create {self.folder}: {error.strerror}") from None
            write_atomically(path, text)

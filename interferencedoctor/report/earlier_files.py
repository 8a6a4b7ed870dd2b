"""Recognises the files of the releases that wrote no checksum, as far as replacing them is safe."""

import json
import re
from pathlib import Path
from typing import Any

import msgspec

from ..model.differences import Differences
from ..model.report import SCHEMA_VERSION, Report
from . import fixes, migration, storage
from .fix_forms import FORMS

_MARKDOWN = re.compile(
    r"## [^\n]*\n\ninterference-doctor [^\n]*\. Exit [013][,:] [^\n]*\n\n"
    r".*\n\n(</details>|Shortened to fit an issue\. The JSON report has everything\.)\n",
    re.DOTALL,
)
_HTML = re.compile(
    r'<!doctype html>\n<html lang="en"><head>(<meta [^\n]*\n){3}'
    r"<title>interference-doctor .*</main></body></html>\n",
    re.DOTALL,
)
_JUNIT = re.compile(
    r'<\?xml [^\n]*\n<testsuites [^\n]*name="interference-doctor">\n.*\n</testsuites>\n', re.DOTALL
)
_COMPARISON = re.compile(
    r"## ([\d,]+ reports?\b|Two runs, old to new).*\n"
    r"((### .*|\|.*\||- .*|Leads, not proof:|One run each, .*|.*\d+ more.*)?\n)*"
)
_REMARKS = re.compile(
    r"\A.*\n# .*\n|^# (Not cured:|Left out:|Cannot carry the cure|    ).*\n", re.MULTILINE
)
_NO_FIXES = re.compile(
    rf"{re.escape(fixes.HEADER)}\n# .*\n# There is no verified fix to carry\.\n"
    r"(# (Not cured:|Left out:|Cannot carry the cure) .*\n)*(env: \[\]\n)?"
)


def _fields_of(part: msgspec.Struct) -> dict[str, object]:
    """Return them by their names in JSON, with those that saving leaves out as defaults."""
    names = zip(part.__struct_encode_fields__, part.__struct_fields__)
    fields = {saved_name: getattr(part, name) for saved_name, name in names}
    config = part.__struct_config__
    if config.tag_field:
        fields[config.tag_field] = config.tag
    return fields


def _is_within(saved: object, known: object) -> bool:
    """Tell whether the model knows every field of the JSON, and so nobody has added a note."""
    if isinstance(saved, dict) and isinstance(known, msgspec.Struct):
        return _is_within(saved, _fields_of(known))
    if isinstance(saved, dict) and isinstance(known, dict):
        # A field with no value holds nobody's note.
        return all(not value or _is_within(value, known.get(name)) for name, value in saved.items())
    if isinstance(saved, list) and isinstance(known, (list, tuple)):
        return all(map(_is_within, saved, known))
    return known is not None


def _is_only_a_report(fields: dict[str, Any]) -> bool:
    is_old = fields["schema_version"] < SCHEMA_VERSION
    current = migration.converted(fields) if is_old else fields
    report = msgspec.convert(current, Report)
    if is_old and not migration.has_only_known_fields(fields):
        return False
    return _is_within(current, report)


def _is_our_json(text: str) -> bool:
    """Tell whether the text is a report or a comparison, laid out exactly as the doctor does."""
    try:
        fields = json.loads(text)
        if "groups" in fields:
            known = msgspec.convert(fields, Differences)
            return text == json.dumps(fields, indent=2) + "\n" and _is_within(fields, known)
        return text == storage.laid_out(fields) and _is_only_a_report(fields)
    except (KeyError, ValueError, TypeError, RecursionError, msgspec.ValidationError):
        return False


def is_report(text: str) -> bool:
    """Tell whether the whole text has the form of a report or a comparison."""
    if any(form.fullmatch(text) for form in (_MARKDOWN, _HTML, _JUNIT, _COMPARISON)):
        return True
    return _is_our_json(text)


def _without_our_remarks(text: str) -> str:
    """Drop the comments below the header, whose words differ between releases."""
    return _REMARKS.sub("", text)


def is_fixes_file_of(text: str, report: Report) -> bool:
    """Tell whether the text is what the report's fixes give.

    Its form would not show it: a line added by hand looks like any of ours.
    """
    files = [fixes.collect(report, form).text(Path("fixes")) for form in FORMS.values()]
    return any(_without_our_remarks(text) == _without_our_remarks(file) for file in files)


def holds_no_fixes(text: str) -> bool:
    return bool(_NO_FIXES.fullmatch(text))

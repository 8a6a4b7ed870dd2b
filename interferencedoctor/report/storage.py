"""Saves and loads reports as JSON.

Loading is tolerant of how the text travelled, and bounded in time and memory.
"""

import json
import re
from pathlib import Path
from typing import TypeVar

import msgspec

from .. import checksums
from ..errors import UsageError
from ..files import read_input
from ..model.report import SCHEMA_VERSION, Report
from . import migration

LIMIT_MB = 32
MOST_NESTING = 32
_FIRST = ("schema_version", "verdict", "findings")
_NOT_ASCII = re.compile(r"[^\x00-\x7e]+")
_MARGIN = re.compile(r"^[> \t\xa0]+", re.MULTILINE)
_FENCE = re.compile(r"^(```|~~~)[^\n{]{0,80}\n*(?=\{)", re.MULTILINE)
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
T = TypeVar("T", bound=msgspec.Struct)


class _Header(msgspec.Struct):
    schema_version: int


def _laid_out(value: object, margin: str) -> str:
    inner = margin + "  "
    if isinstance(value, dict) and value:
        fields = (
            f"{json.dumps(key, ensure_ascii=False)}: {_laid_out(item, inner)}"
            for key, item in value.items()
        )
        return "{" + inner + f",{inner}".join(fields) + margin + "}"
    if isinstance(value, (list, tuple)) and value and not isinstance(value[0], (int, float)):
        items = (_laid_out(item, inner) for item in value)
        return "[" + inner + f",{inner}".join(items) + margin + "]"
    return json.dumps(value, ensure_ascii=False)


def _escaped(match: re.Match[str]) -> str:
    # A path that is not UTF-8 holds lone surrogates, which no strict reader of JSON accepts.
    valid = match[0].encode(errors="replace").decode()
    return json.dumps(valid)[1:-1]


def laid_out(fields: object) -> str:
    """Write JSON in ASCII, so that no terminal or redirect can damage it.

    Each list of samples takes one line.
    """
    return _NOT_ASCII.sub(_escaped, _laid_out(fields, "\n")) + "\n"


def dumps(report: Report) -> str:
    fields = msgspec.to_builtins(report)
    ordered = {name: fields[name] for name in _FIRST} | fields | {"checksum": checksums.BLANK}
    return checksums.filled_in(laid_out(ordered))


def as_saved(report: Report) -> Report:
    """Return what loading would give, so that the first rendering and a later one agree."""
    try:
        return msgspec.json.decode(dumps(report), type=Report)
    except msgspec.DecodeError:  # an infinite figure is no reason to lose a scan
        return report


def load(path: Path) -> Report:
    return load_as(path, Report)


def load_as(path: Path, shape: type[T]) -> T:
    """Load only the fields that `shape` has, which is far quicker for a small shape."""
    data = _unwrapped(read_input(path, LIMIT_MB)).encode(errors="replace")
    if data[:1] in b"[{" and _too_deep(data):
        raise UsageError(f"{path} is nested deeper than the limit of {MOST_NESTING} levels")
    if not data.startswith(b"{"):
        if not data:
            cause = "empty"
        elif data[:1] in b'["0123456789':
            cause = "other JSON"
        else:
            cause = "not JSON"
        raise UsageError(
            f"{path} is not a report: it is {cause}. Save one with --output FILE.json."
        )
    try:
        return _decoded(data, _checked_version(path, data), shape)
    except (msgspec.ValidationError, migration.MalformedReport) as error:
        raise UsageError(f"{path} is not a valid report: {str(error)[:300]}") from None
    except msgspec.DecodeError as error:
        if "truncated" in str(error) or data.count(b"{") > data.count(b"}"):
            raise UsageError(
                f"{path} is truncated: its JSON stops before the end. Copy or save it again."
            ) from None
        raise UsageError(f"{path} is not a valid report: {error}") from None


def _decoded(data: bytes, version: int, shape: type[T]) -> T:
    if version == SCHEMA_VERSION or migration.CHANGED_FIELDS.isdisjoint(shape.__struct_fields__):
        return msgspec.json.decode(data, type=shape)
    return msgspec.convert(migration.converted(msgspec.json.decode(data)), shape)


def _unwrapped(text: str) -> str:
    """Strip a code fence, the post around it, and the indentation of a tracker or a reply."""
    text = text.strip().lstrip("\ufeff")
    if not text.startswith("{") or "\xa0" in text:
        text = _MARGIN.sub("", text)
    if text.startswith("{"):
        return text
    fence = _FENCE.search(text)
    if not fence:
        return text
    body = text[fence.end() :]
    closing = re.search(rf"^{fence[1]}|(?<=\}}){fence[1]}$", body, re.MULTILINE)
    if closing:
        body = body[: closing.start()]
    return body.strip()


def _too_deep(data: bytes) -> bool:
    structure = (
        data.replace(b"\\\\", b"")
        .replace(b'\\"', b"")
        .translate(None, _NOT_STRUCTURE)
        .replace(b'""', b"")
    )
    depth, quoted = 0, False
    for letter in structure.decode():
        if letter == '"':
            quoted = not quoted
        elif not quoted:
            depth += 1 if letter in "[{" else -1
            if depth > MOST_NESTING:
                return True
    return False


def _checked_version(path: Path, data: bytes) -> int:
    try:
        version = msgspec.json.decode(data, type=_Header).schema_version
    except msgspec.ValidationError:
        raise UsageError(
            f"{path} is not a report: it is other JSON, with no whole-number schema_version"
        ) from None
    if version > SCHEMA_VERSION:
        raise UsageError(
            f"{path} has the newer schema version {version}; this release reads {SCHEMA_VERSION}. "
            "Upgrade interference-doctor."
        )
    if version < 1:
        raise UsageError(f"{path} is not a report: there is no schema version {version}")
    return version

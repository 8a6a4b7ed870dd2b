"""Reading input as people save it, and writing output so that nobody sees half a file."""

from __future__ import annotations

import codecs
import contextlib
import os
import stat
import tempfile
from pathlib import Path

from ..errors import UsageError

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_input(path: Path, limit_mb: int) -> str:
    """Text in UTF-8, UTF-16, UTF-32 or Windows-1252, with any line ending."""
    too_large = UsageError(f"{path} is larger than the limit of {limit_mb} MB")
    try:
        if path.stat().st_size > limit_mb << 20:
            raise too_large
        with path.open("rb") as file:
            data = file.read() if path.is_file() else file.read((limit_mb << 20) + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > limit_mb << 20:
        raise too_large
    encoding = next((name for bom, name in _BOMS if data.startswith(bom)), None)
    if not encoding and data[:400].count(0) > len(data[:400]) / 3:
        encoding = "utf-16-le" if data[1:400:2].count(0) > data[0:400:2].count(0) else "utf-16-be"
    try:
        text = data.decode(encoding or "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode(encoding or "cp1252", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file() and not path.is_dir()


def check_writable(path: Path) -> None:
    """Fails now, rather than after a minute of measuring."""
    if path.is_dir():
        raise UsageError(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise UsageError(f"cannot write {path}: the folder {path.parent} does not exist")
    if path.exists() and not os.access(path, os.W_OK):
        raise UsageError(f"cannot write {path}: Permission denied")
    try:
        if not _is_stream(path):
            with tempfile.TemporaryFile(dir=path.resolve().parent, buffering=0) as trial:
                trial.write(b"x")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def write_atomically(path: Path, text: str) -> None:
    target = path.resolve()
    draft = target.with_name(f".{target.name[:100]}.{os.getpid()}.part")
    try:
        if _is_stream(path):
            path.write_text(text, encoding="utf-8", errors="replace")
            return
        draft.write_text(text, encoding="utf-8", errors="replace", newline="\n")
        if target.exists():
            draft.chmod(stat.S_IMODE(target.stat().st_mode))
        draft.replace(target)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()

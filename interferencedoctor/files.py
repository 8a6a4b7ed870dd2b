"""Reading input as people save it, and writing output so that nobody sees half a file."""

import contextlib
import gzip
import os
import re
import stat
import tempfile
import zlib
from pathlib import Path

from charset_normalizer import from_bytes

from .errors import UsageError

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be", "cp1252"]
_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/self)/fd/\d+")


def read_input(path: Path, limit_mb: int) -> str:
    """Read text in UTF-8, UTF-16, UTF-32 or Windows-1252, with any line ending, gzipped or not."""
    too_large = UsageError(f"{path} is larger than the limit of {limit_mb} MB")
    try:
        if path.stat().st_size > limit_mb << 20:
            raise too_large
        with path.open("rb") as file:
            is_gzipped = file.peek(2).startswith(b"\x1f\x8b")
            stream = gzip.GzipFile(fileobj=file) if is_gzipped else file
            if path.is_file() and not is_gzipped:
                data = file.read()
            else:  # its size is not known beforehand
                data = stream.read((limit_mb << 20) + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UsageError(f"cannot unpack {path}: {error}") from None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > limit_mb << 20:
        raise too_large
    text = decoded(data)
    if text is None or data.startswith((b"PK\3\4", b"BZh9", b"\xfd7zXZ")):
        raise UsageError(f"{path} is not text. If it is compressed, unpack it first.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decoded(data: bytes) -> str | None:
    """Return the text of bytes in UTF-8, UTF-16, UTF-32 or Windows-1252, or else None."""
    readings = list(from_bytes(data, cp_isolation=_ENCODINGS, threshold=1))
    # Valid UTF-8 is never meant as Windows-1252, though rare Chinese letters score better as that.
    if any(reading.encoding == "utf_8" for reading in readings):
        readings = [reading for reading in readings if reading.encoding != "cp1252"]
    return str(readings[0]) if readings else None


def is_stream(path: Path) -> bool:
    """Tell whether the path is a device, a pipe or an open descriptor.

    Such a path is written to, and never replaced.
    """
    if _DESCRIPTOR.fullmatch(os.path.abspath(path)):
        return True
    return path.exists() and not path.is_file() and not path.is_dir()


def check_writable(path: Path) -> None:
    """Refuse a path that cannot be written: now, rather than after a minute of measuring."""
    if path.is_dir():
        raise UsageError(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise UsageError(f"cannot write {path}: the folder {path.parent} does not exist")
    if path.exists() and not os.access(path, os.W_OK):
        raise UsageError(f"cannot write {path}: Permission denied")
    try:
        if not is_stream(path):
            with tempfile.TemporaryFile(dir=path.resolve().parent, buffering=0) as trial:
                trial.write(b"x")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def write_atomically(path: Path, text: str) -> None:
    target = path.resolve()
    draft = target.with_name(f".{target.name[:100]}.{os.getpid()}.part")
    try:
        if is_stream(path):
            with path.open("a", encoding="utf-8", errors="replace") as stream:
                stream.write(text)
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

"""The checksum that every written file carries, which shows later whether it was edited."""

import hashlib
import re

_LABEL = "interference-doctor:sha256:"
BLANK = _LABEL + "0" * 16
_CHECKSUM = re.compile(_LABEL + "[0-9a-f]{16}")


def _last_checksum(text: str) -> re.Match[str] | None:
    """Find the file's own checksum. One that the file only quotes comes before it."""
    return _CHECKSUM.match(text, max(text.rfind(_LABEL), 0))


def filled_in(text: str) -> str:
    """Put the text's checksum in place of its BLANK.

    Line endings, and blank lines at the end, do not count.
    """
    place = _last_checksum(text)
    if not place:
        return text
    before, after = text[: place.start()], text[place.end() :]
    content = re.sub(r"\r\n?", "\n", before + after).rstrip("\n")
    digest = hashlib.sha256(content.encode(errors="replace")).hexdigest()
    return before + _LABEL + digest[:16] + after


def with_comment(text: str, line: int = 0) -> str:
    """Add the checksum, as that line from 0, to a file whose comments start with `#`."""
    lines = text.split("\n")
    lines.insert(line, f"# {BLANK}")
    return filled_in("\n".join(lines))


def has_checksum(text: str) -> bool:
    return _last_checksum(text) is not None


def is_unedited(text: str) -> bool:
    return has_checksum(text) and filled_in(text) == text

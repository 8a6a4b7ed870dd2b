"""Parses numbers and times as people write them. What could mean two things is refused."""

import re

from ..errors import UsageError

NUMBER = r"\d[\d.,'’]{0,24}(?:[eE][-+]?\d{1,2})?"
COUNT = r"(?:\d{1,3}(?:[.,'’]\d{2,3}){0,4}[.,'’]\d{3}|\d{1,12})"
_PLAIN = re.compile(r"\d+\.?\d*(?:[eE][-+]?\d\d?)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?")
_DECIMAL_COMMA = re.compile(r"(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+),\d+(?:[eE][-+]?\d\d?)?")
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPING_MARK = re.compile(r"(?<=\d)[\s'’](?=\d{3}\b)")
_UNITS_MS = {
    "ns": 1e-6,
    "us": 1e-3,
    "µs": 1e-3,
    "μs": 1e-3,
    "ms": 1.0,
    "s": 1e3,
    "sec": 1e3,
    "min": 6e4,
}


def number(text: str, whole: bool = False) -> float:
    """Parse a number. Raise ValueError if it is none, and UsageError if it is ambiguous.

    In a column of `whole` numbers, a point may group thousands too.
    """
    text = _GROUPING_MARK.sub("", text)
    if (whole or "," in text) and _EITHER.fullmatch(text):
        large = re.sub("[.,]", "", text)
        small = text.replace(",", ".")
        plain = f"{small}0" if whole else small
        raise UsageError(f"the number {text} is ambiguous: write {large} or {plain}")
    if _PLAIN.fullmatch(text):
        return float(text)
    if _GROUPED.fullmatch(text):
        return float(text.replace(",", ""))
    if _DECIMAL_COMMA.fullmatch(text):
        return float(text.replace(".", "").replace(",", "."))
    raise ValueError(text)


def calls(text: str | None) -> int:
    """Parse a count of calls, however its thousands are grouped. A table without counts has 1."""
    if not text:
        return 1
    text = _GROUPING_MARK.sub("", text)
    if not re.fullmatch(COUNT, text):
        raise ValueError(text)
    return int(re.sub(r"\D", "", text))


def percentage(text: str | None) -> float:
    """Parse the cell of a column of percentages, which never groups thousands."""
    figure = (text or "0").rstrip(" %").replace("nan", "0")
    return float(figure.replace(",", "."))


def unit_ms(unit: str | None) -> float:
    """Return a unit of time in milliseconds."""
    name = (unit or "").strip().lower()
    if name not in _UNITS_MS:
        if name:
            problem = f"the time unit {name!r} is unknown"
        else:
            problem = "the time has no unit, so it is ambiguous"
        raise UsageError(f"{problem}: use ns, us, ms, s or min")
    return _UNITS_MS[name]


def wall_ms(text: str) -> float:
    """Parse the value of --wall, such as 263ms, into milliseconds."""
    with_leading_zero = re.sub(r"^\.", "0.", text.strip())
    match = re.fullmatch(rf"({NUMBER})\s*([^\W\d]*)", with_leading_zero)
    try:
        ms = number(match[1]) * unit_ms(match[2]) if match else 0
    except UsageError as error:
        raise UsageError(f"--wall {text}: {error}") from None
    except ValueError:
        ms = 0
    if ms <= 0:
        raise UsageError(
            f"--wall takes a time above zero with its unit, such as 263ms, not {text!r}"
        )
    return ms

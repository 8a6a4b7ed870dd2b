"""Numbers and lists as they read in a sentence."""

import re
import signal
from collections.abc import Iterable, Sequence


def unwrapped(text: str) -> str:
    """Join the indented lines that carry on the sentence in a message's first line."""
    opening = re.match(r"(?:.*[a-z,]\n +(?=[a-z]))*", text)
    assert opening
    return re.sub(r"\n +", " ", opening[0]) + text[opening.end() :]


def duration(ms: float) -> str:
    if ms >= 1000:
        return f"{ms / 1000:.1f} s"
    if ms >= 100:
        return f"{ms:.0f} ms"
    if ms >= 10:
        return f"{ms:.1f} ms"
    if ms >= 0.1:
        return f"{ms:.2f} ms"
    return f"{ms * 1000:.1f} us"


def megabytes(size: float) -> str:
    return f"{size:,.0f} MB"


def count(number: float, noun: str) -> str:
    """Write a number with its noun, in the plural unless the number is 1."""
    if number != 1:
        noun += "es" if noun.endswith("s") else "s"
    return f"{number:,.10g} {noun}"


def listed(items: Sequence[str], most: int = 8) -> str:
    if len(items) > most:
        return f"{', '.join(items[:most])} and {len(items) - most} more"
    if len(items) > 1:
        comma = "," if any(" and " in item for item in items) else ""
        return f"{', '.join(items[:-1])}{comma} and {items[-1]}"
    return "".join(items)


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def normalized(package: str) -> str:
    return re.sub(r"[-_.]+", "-", package).lower()


def file_name(path: str) -> str:
    """Return the last part of a path from any system, since a report may be read on another."""
    return path.replace("\\", "/").rpartition("/")[2]


def stem(path: str) -> str:
    """Return the name that versions and vendored copies share.

    That of libgomp-e985bcbb.so.1.0.0 is libgomp.
    """
    return re.sub(r"(-[0-9a-f]{8})+", "", file_name(path)).partition(".")[0]


def cpu_list(cpus: Iterable[int]) -> str:
    """Write CPU numbers in the kernel's notation, such as 0-3,8."""
    runs: list[list[int]] = []
    for cpu in sorted(set(cpus)):
        if runs and runs[-1][1] == cpu - 1:
            runs[-1][1] = cpu
        else:
            runs.append([cpu, cpu])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def cpu_set(text: str | None) -> frozenset[int]:
    """Read CPU numbers from the kernel's notation."""
    cpus: set[int] = set()
    for part in (text or "").split(","):
        if part:
            first, _, last = part.partition("-")
            cpus.update(range(int(first), int(last or first) + 1))
    return frozenset(cpus)


def _printable(letter: str) -> str:
    if letter.isprintable():
        return letter
    return " " if letter.isspace() else "?"


def one_line(text: str) -> str:
    """Replace every character that would end a comment, or that a terminal would obey."""
    return "".join(map(_printable, text))


def columns(rows: list[list[str]]) -> str:
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)

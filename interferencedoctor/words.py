"""Numbers and lists as they read in a sentence."""

import re
import signal
from collections.abc import Iterable, Sequence


def duration(ms: float) -> str:
    if ms >= 1000:
        return f"{ms / 1000:.1f} s"
    if ms >= 100:
        return f"{ms:.0f} ms"
    if ms >= 0.1:
        return f"{ms:.1f} ms" if ms >= 10 else f"{ms:.2f} ms"
    return f"{ms * 1000:.1f} us"


def count(number: float, noun: str) -> str:
    return f"{number:,.10g} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def listed(items: Sequence[str], most: int = 8) -> str:
    if len(items) > most:
        return f"{', '.join(items[:most])} and {len(items) - most} more"
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def signal_name(number: int) -> str:
    return next((each.name for each in signal.Signals if each == number), f"signal {number}")


def normalized(package: str) -> str:
    return re.sub(r"[-_.]+", "-", package).lower()


def file_name(path: str) -> str:
    """Of a path from any system, since a report may be read on another."""
    return path.replace("\\", "/").rpartition("/")[2]


def cpu_list(cpus: Iterable[int]) -> str:
    """The kernel's notation: 0-3,8."""
    runs: list[list[int]] = []
    for cpu in sorted(set(cpus)):
        if runs and runs[-1][1] == cpu - 1:
            runs[-1][1] = cpu
        else:
            runs.append([cpu, cpu])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def cpu_set(text: str | None) -> frozenset[int]:
    bounds = (part.partition("-") for part in (text or "").split(",") if part)
    return frozenset(
        cpu for first, _, last in bounds for cpu in range(int(first), int(last or first) + 1)
    )


def one_line(text: str) -> str:
    """Foreign text with nothing that ends a comment, or that a terminal would obey."""
    return "".join(
        letter if letter.isprintable() else " " if letter.isspace() else "?" for letter in text
    )


def columns(rows: list[list[str]]) -> str:
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)

"""Reads the summaries that pytest and unittest print."""

import re
from collections import Counter

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_PYTEST = re.compile(r"(?m)^=* ?((?:\d+ [a-z ]+(?:, )?)+) in \d[\d.]* ?s(?:econds)?\b")
_PYTEST_PROGRESS = re.compile(r"(?m)^([.FEsxX]+) *\[ *\d+%\]$")
_UNITTEST = re.compile(r"(?m)^Ran (\d+) tests? in [\d.]+s\s+(?:OK|FAILED)(.*)")
_OUTCOMES = {
    # The words of pytest's summary, and the letters of its progress.
    "passed": "passed",
    "xpassed": "passed",
    "failed": "failed",
    "error": "failed",
    "errors": "failed",
    "skipped": "skipped",
    "xfailed": "skipped",
    ".": "passed",
    "X": "passed",
    "F": "failed",
    "E": "failed",
    "s": "skipped",
    "x": "skipped",
    # The other words of unittest's.
    "failures": "failed",
    "unexpected successes": "failed",
    "expected failures": "skipped",
}


def _of_pytest(output: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    summaries = _PYTEST.findall(output)
    for number, word in re.findall(r"(\d+) (\w+)", " ".join(summaries)):
        if word in _OUTCOMES:
            counts[_OUTCOMES[word]] += int(number)
    if not summaries:  # -qq prints none
        letters = "".join(_PYTEST_PROGRESS.findall(output))
        counts.update(_OUTCOMES[letter] for letter in letters)
    return counts


def _of_unittest(output: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for total, details in _UNITTEST.findall(output):
        passed = int(total)
        for word, number in re.findall(r"(\w[\w ]*)=(\d+)", details):
            if word in _OUTCOMES:
                counts[_OUTCOMES[word]] += int(number)
                passed -= int(number)
        counts["passed"] += max(0, passed)  # one test may fail in several subtests
    return counts


def count_tests(output: str) -> Counter[str]:
    """Return how many tests `passed`, `failed` and were `skipped`, over all the summaries."""
    plain = _COLOUR.sub("", output)
    return _of_pytest(plain) + _of_unittest(plain)

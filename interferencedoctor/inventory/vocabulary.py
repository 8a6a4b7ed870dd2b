"""Tells which words are a library's own, such as `uint8`, and so nobody's secret."""

import os
import re
from collections.abc import Iterable

from ..platforms import os_errors
from .packages import Package

_NOT_ITS_OWN = re.compile(r"(^|/)(tests?|examples?)/")


def quoted_in(packages: Iterable[Package], words: set[str]) -> set[str]:
    """Return those of the words that the packages' Python files have as whole strings."""
    if not words:
        return set()
    quoted = re.compile(rf"""['"]({"|".join(map(re.escape, words))})['"]""")
    found: set[str] = set()
    for package in packages:
        for file in package.files():
            if file.endswith(".py") and not _NOT_ITS_OWN.search(file) and found != words:
                source = os_errors.read_text(os.path.join(package.home, file), "wrappers")
                found.update(quoted.findall(source))
    return found

"""Makes the pattern of a table's rows from its header, so that any column may be missing."""

import re
from itertools import groupby

_ELLIPSIS = r"(?:\.{3,}|…)"
_REST = r"(?: .*)?"


def row_pattern(
    header: str, columns: dict[str, str], others: str, rest: str = _REST
) -> re.Pattern[str]:
    """Return a pattern for the rows under a header. It matches a row with a space before it.

    `columns` maps the pattern of a column's name to that of its cell, and the first that fits wins.
    `others` is the pattern for a run of `%d` unknown columns, and `rest` that for the end of a row.
    """
    unused = dict(columns)
    cells: list[str | None] = []
    while header:
        for name in unused:
            if found := re.match(rf"(?i)(?:{name})(?: |$)", header):
                cells.append(f" {unused.pop(name)}")
                header = header[found.end() :]
                break
        else:
            word, _, header = header.partition(" ")
            cells.append(f"(?: {_ELLIPSIS})?" if re.fullmatch(_ELLIPSIS, word) else None)
    while cells and cells[-1] is None:
        cells.pop()
    pattern = ""
    for cell, run in groupby(cells):
        times = len(list(run))
        pattern += others % times if cell is None else cell * times
    return re.compile(pattern + rest)

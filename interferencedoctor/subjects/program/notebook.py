"""Reads the cells of a Jupyter notebook, and what its runner leaves behind."""

from pathlib import Path

import msgspec
from msgspec import Struct, field

from ...errors import UsageError
from ...files import read_input
from ...platforms.os_errors import read_text


class Notebook(Struct, frozen=True):
    """A notebook's code. Cells are numbered from 1, counting those of text too."""

    path: str = "notebook"
    cells: list[tuple[int, str]] = []  # those to run
    may_raise: list[int] = []


class _Kernel(Struct):
    language: str = "python"


class _Metadata(Struct):
    tags: list[str] = []
    kernelspec: _Kernel = field(default_factory=_Kernel)


class _Cell(Struct):
    cell_type: str
    source: str | list[str]
    metadata: _Metadata = field(default_factory=_Metadata)


class _File(Struct):
    cells: list[_Cell]
    metadata: _Metadata = field(default_factory=_Metadata)


def shutdown_seconds(folder: Path) -> float:
    """Return how long a notebook's kernel took to shut down, or 0 for any other program."""
    return float(read_text(folder / "shutdown", "journals") or 0)


def read_notebook(path: Path) -> Notebook:
    try:
        file = msgspec.json.decode(read_input(path, limit_mb=500).lstrip("\ufeff"), type=_File)
    except msgspec.DecodeError as error:
        raise UsageError(f"{path} is not a notebook of format 4: {error}") from None
    language = file.metadata.kernelspec.language
    if not language.lower().startswith("python"):
        raise UsageError(f"{path} is a notebook in {language}, not in Python")
    notebook = Notebook(str(path.absolute()))
    for number, cell in enumerate(file.cells, 1):
        source = "".join(cell.source)
        has_code = cell.cell_type == "code" and source.strip()
        if has_code and "skip-execution" not in cell.metadata.tags:
            notebook.cells.append((number, source))
        if "raises-exception" in cell.metadata.tags:
            notebook.may_raise.append(number)
    if not notebook.cells:
        raise UsageError(f"{path} has no cell of code to run")
    return notebook

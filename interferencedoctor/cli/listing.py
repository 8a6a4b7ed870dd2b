"""What is printed without measuring: `scan --list` and `explain`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..bundled import MECHANISM_PAGES
from ..errors import UsageError, suggestion
from ..report.render.document import Table
from ..report.render.markdown import render_blocks
from ..words import columns
from . import streams

if TYPE_CHECKING:
    from ..subjects.interpreter import Interpreter
    from ..subjects.targets import Target


def list_targets(interpreter: "Interpreter", targets: "Sequence[Target]", form: str) -> int:
    """Print the libraries that a scan would examine, and return the exit status.

    Which interpreter was chosen goes to stderr: it is a path, and stdout may be pasted.
    """
    streams.note(str(interpreter))
    libraries = [(target.describe(), list(target.probe.workloads.values())) for target in targets]
    if form == "json":
        fields = ("name", "title", "package", "version")
        entries = []
        for library, workloads in libraries:
            entry = {name: getattr(library, name) for name in fields}
            entries.append(entry | {"workloads": workloads})
        streams.show(json.dumps({"python": interpreter.version, "libraries": entries}, indent=2))
    elif libraries:
        rows = [["Library", "Package", "Version", "Workloads"]]
        for library, workloads in libraries:
            work = "; ".join(workloads) or "(import only)"
            rows.append([library.name, library.package or "", library.version or "", work])
        if form == "markdown":
            streams.show(render_blocks([Table(rows[0], rows[1:])]))
        else:
            streams.show(columns(rows))
    if not libraries:
        streams.complain(
            "no known library is installed there. Name a module, or try --all or --python."
        )
    return 0 if libraries else 3


def _pages() -> dict[str, Path]:
    return {page.stem: page for page in sorted(MECHANISM_PAGES.glob("*.md")) if page.stem.islower()}


def explain_mechanism(word: str) -> str:
    pages = _pages()
    name = word.partition(":")[0].lower().replace("_", "-")
    if name not in pages:
        hint = suggestion(name, pages) or f" There are: {', '.join(pages)}"
        raise UsageError(f"unknown mechanism {word!r}.{hint}")
    return pages[name].read_text(encoding="utf-8")


def list_mechanisms() -> str:
    rows = []
    for name, page in _pages().items():
        heading, _, body = page.read_text(encoding="utf-8").partition("\n")
        first_paragraph = body.strip().partition("\n\n")[0]
        unwrapped = " ".join(first_paragraph.split())
        first_sentence = unwrapped.partition(". ")[0].rstrip(".")
        rows.append([name, heading.partition(": ")[2] or first_sentence])
    return columns(rows) + "\n\nRead one with `interference-doctor explain MECHANISM`."

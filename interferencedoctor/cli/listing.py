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
    """Which interpreter was chosen goes to stderr: it is a path, and stdout may be pasted."""
    streams.note(str(interpreter))
    libraries = [(target.describe(), list(target.probe.workloads.values())) for target in targets]
    if form == "json":
        fields = ("name", "title", "package", "version")
        entries = [
            {name: getattr(each, name) for name in fields} | {"workloads": work}
            for each, work in libraries
        ]
        streams.show(json.dumps({"python": interpreter.version, "libraries": entries}, indent=2))
    elif libraries:
        rows = [["Library", "Package", "Version", "Workloads"]]
        for each, work in libraries:
            rows.append(
                [
                    each.name,
                    each.package or "",
                    each.version or "",
                    "; ".join(work) or "(import only)",
                ]
            )
        streams.show(
            render_blocks([Table(rows[0], rows[1:])]) if form == "markdown" else columns(rows)
        )
    if not libraries:
        streams.complain(
            "no known library is installed there. Name a module, or try --all or --python."
        )
    return 0 if libraries else 3


def _pages() -> dict[str, Path]:
    return {page.stem: page for page in sorted(MECHANISM_PAGES.glob("*.md")) if page.stem.islower()}


def explain_mechanism(word: str) -> str:
    pages, name = _pages(), word.partition(":")[0].lower().replace("_", "-")
    if name not in pages:
        raise UsageError(
            f"unknown mechanism {word!r}.{suggestion(name, pages) or ' There are: ' + ', '.join(pages)}"
        )
    return pages[name].read_text(encoding="utf-8")


def list_mechanisms() -> str:
    rows = []
    for name, page in _pages().items():
        heading, _, body = page.read_text(encoding="utf-8").partition("\n")
        first_sentence = (
            " ".join(body.strip().partition("\n\n")[0].split()).partition(". ")[0].rstrip(".")
        )
        rows.append([name, heading.partition(": ")[2] or first_sentence])
    return columns(rows) + "\n\nRead one with `interference-doctor explain MECHANISM`."

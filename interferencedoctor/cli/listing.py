"""What is printed without measuring: `scan --list`."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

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

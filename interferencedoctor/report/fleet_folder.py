"""The folder of a fleet's scan: a report for each node, or a note that says why there is none."""

import shlex
from pathlib import Path

from ..errors import UsageError
from ..files import read_input, write_atomically
from . import storage

MISSING = ".missing"


def reason_in(note: Path) -> str:
    return read_input(note, 1).strip()


def own_files(folder: Path) -> list[Path]:
    """Return the files in the folder that `fleet` reads."""
    return [folder / "request.txt", *folder.glob("node-*.json"), *folder.glob(f"node-*{MISSING}")]


class FleetFolder:
    def __init__(self, path: Path, words: list[str]) -> None:
        """Refuse a folder of another scan, whose reports must not pass for this one's."""
        self._path = path
        self._request = path / "request.txt"
        self._wanted = f"{shlex.join(['scan', *words])}\n"
        if not self._request.is_file():
            return
        earlier = read_input(self._request, 1)
        if earlier.split() != self._wanted.split():
            raise UsageError(
                f"{path} holds the reports of `{earlier.strip()}`; "
                "remove it, or give another --folder"
            )

    def create(self) -> None:
        try:
            self._path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot create {self._path}: {error.strerror}") from None
        write_atomically(self._request, self._wanted)

    def _report(self, node: str) -> Path:
        return self._path / f"{node}.json"

    def _note(self, node: str) -> Path:
        return self._path / f"{node}{MISSING}"

    def has_report(self, node: str) -> bool:
        try:
            return bool(storage.load(self._report(node)))
        except UsageError:
            return False

    def file(self, node: str) -> Path | None:
        """Return the node's note if it has one, else its report."""
        for file in (self._note(node), self._report(node)):
            if file.exists():
                return file
        return None

    def save(self, node: str, report: str) -> None:
        write_atomically(self._report(node), report)
        self._note(node).unlink(missing_ok=True)

    def note_missing(self, node: str, reason: str) -> None:
        write_atomically(self._note(node), f"{reason}\n")
        self._report(node).unlink(missing_ok=True)

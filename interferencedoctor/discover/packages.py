"""Installed packages and their files, from pip's RECORD files and conda's records."""

from __future__ import annotations

import base64
import csv
import hashlib
import itertools
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..model.setting import FileClash
from .catalog import normalized

_NATIVE = re.compile(r"\.(so(\.[\d.]+)?|dylib|pyd|dll)$")
_NOT_CODE = {"tests", "test", "docs", "doc", "examples", "benchmarks", "__pycache__"}


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    modules: frozenset[str]  # its top-level import names
    native: tuple[str, ...]  # absolute paths
    record: Path | None = None  # absent for a conda package

    def hashes(self) -> dict[str, str]:
        return dict(_record_rows(self.record)) if self.record else {}


def _record_rows(record: Path) -> Iterator[tuple[str, str]]:
    try:
        with record.open(encoding="utf-8", errors="replace", newline="") as file:
            yield from ((row[0], row[1]) for row in csv.reader(file) if len(row) > 1)
    except (OSError, csv.Error):
        return


def _from_dist_info(folder: Path) -> Package:
    name, _, version = folder.stem.partition("-")
    modules, native = set(), []
    for file, _ in _record_rows(folder / "RECORD"):
        is_native = _NATIVE.search(file)
        if is_native:
            native.append(os.path.normpath(folder.parent / file))
        if is_native or file.endswith(".py"):
            modules.add(file.partition("/")[0] if "/" in file else file.partition(".")[0])
    names = frozenset(filter(str.isidentifier, modules)) - _NOT_CODE
    return Package(normalized(name), version, names, tuple(native), folder / "RECORD")


def _from_conda(prefix: Path) -> Iterator[Package]:
    for path in sorted(prefix.glob("conda-meta/*.json")):
        try:
            entry = json.loads(path.read_bytes())
            native = tuple(str(prefix / file) for file in entry["files"] if _NATIVE.search(file))
            yield Package(normalized(entry["name"]), entry["version"], frozenset(), native)
        except (OSError, ValueError, KeyError):
            continue


class Packages:
    def __init__(self, search_path: Sequence[str], prefix: str) -> None:
        folders = [folder for entry in dict.fromkeys(search_path) for folder in sorted(Path(entry).glob("*.dist-info"))]
        self.all = [*map(_from_dist_info, folders), *_from_conda(Path(prefix))]
        # A link belongs to whoever ships it, but the file behind it does not.
        files = ((path, package) for package in reversed(self.all) for path in package.native)
        self._owners = {os.path.realpath(path): package for path, package in files if not os.path.islink(path)}

    def named(self, name: str) -> Package | None:
        return next((package for package in self.all if package.name == normalized(name)), None)

    def providing(self, module: str, origin: str | None = None) -> list[Package]:
        """With `origin`, only those installed in the folder that the module is really imported from."""
        top = module.partition(".")[0]
        return [
            package
            for package in self.all
            if top in package.modules and package.record and (origin or "").startswith(_home(package) if origin else "")
        ]

    def owning(self, path: str) -> Package | None:
        return self._owners.get(os.path.realpath(path))

    def clashes(self, module: str) -> Iterator[FileClash]:
        """Pairs of the module's packages that installed different contents under one name."""
        for first, second in itertools.combinations(self.providing(module), 2):
            if _home(first) != _home(second):
                continue
            ours, theirs = first.hashes(), second.hashes()
            files = [
                file
                for file in sorted(ours.keys() & theirs.keys(), key=lambda file: (not _NATIVE.search(file), file))
                if re.split("[/.]", file)[0] == module.partition(".")[0] and ours[file] != theirs[file]
                if _NATIVE.search(file) or (file.endswith(".py") and not _is_namespace_stub(_home(first), file))
            ]
            if files:
                on_disk = {ours[files[0]]: first.name, theirs[files[0]]: second.name}
                yield FileClash(
                    library=module,
                    packages=[f"{package.name}=={package.version}" for package in (first, second)],
                    count=len(files),
                    examples=files[:3],
                    on_disk=on_disk.get(_hash(Path(_home(first), files[0]))),
                )


def _home(package: Package) -> str:
    return str(package.record.parent.parent) if package.record else ""


def _is_namespace_stub(home: str, file: str) -> bool:
    """Packages that share a namespace each ship an `__init__.py` with nothing of their own in it."""
    try:
        code = re.sub(r"(?m)#.*$", "", Path(home, file).read_text(errors="replace")).strip()
    except OSError:
        return False
    return file.endswith("__init__.py") and (not code or "extend_path" in code or "declare_namespace" in code)


def _hash(path: Path) -> str:
    digest = hashlib.sha256()
    try:
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
    except OSError:
        return ""
    return "sha256=" + base64.urlsafe_b64encode(digest.digest()).decode().rstrip("=")

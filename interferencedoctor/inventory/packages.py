"""Installed packages and their files, from Python's metadata and conda's records."""

import base64
import contextlib
import csv
import hashlib
import itertools
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import Distribution, PackagePath
from pathlib import Path

from ..model.host import FileClash
from ..platforms import os_errors
from ..words import normalized
from .binaries import stem

_NATIVE = re.compile(r"\.(so(\.[\d.]+)?|dylib|pyd|dll)$")
_IN_SITE = re.compile(r"((?:.*/)?site-packages)/(.*)")
_MOST_EXAMPLES = 300
_NOT_CODE = {"tests", "test", "docs", "doc", "examples", "benchmarks", "__pycache__"}


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    modules: frozenset[str]  # its top-level import names
    native: tuple[str, ...]  # absolute paths
    home: str = ""  # the folder that they are in
    info: Path | None = None  # its dist-info or egg-info; absent for a conda package
    conda_record: Path | None = None

    def hashes(self) -> dict[str, str]:
        """By path from its home."""
        if self.conda_record:
            paths = (
                json.loads(self.conda_record.read_bytes()).get("paths_data", {}).get("paths", [])
            )
            inside = ((_IN_SITE.fullmatch(each["_path"]), each.get("sha256")) for each in paths)
            return {
                file[2]: _encoded(bytes.fromhex(digest))
                for file, digest in inside
                if file and digest
            }
        files = _files(self.info) if self.info else []
        return {str(file): file.hash.value for file in files if file.hash}


def _encoded(digest: bytes) -> str:
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")


def _files(info: Path) -> list[PackagePath]:
    try:
        with os_errors.tolerated("packages"):
            return Distribution.at(info).files or []
    except (ValueError, TypeError, csv.Error) as error:
        os_errors.note("packages", str(info), str(error))
    return []


def _infos(folder: str) -> list[Path]:
    """An egg-info beside source that is worked on is no installed package."""
    eggs = Path(folder).glob("*.egg-info") if folder.endswith("-packages") else ()
    return sorted([*Path(folder).glob("*.dist-info"), *eggs])


def _modules(files: list[str]) -> frozenset[str]:
    code = [file for file in files if file.endswith(".py") or _NATIVE.search(file)]
    tops = {file.partition("/")[0] if "/" in file else file.partition(".")[0] for file in code}
    return frozenset(filter(str.isidentifier, tops)) - _NOT_CODE


def _unlisted_files(info: Path, name: str) -> list[str]:
    """Debian lists no files, so they are those of the modules that it names."""
    tops = os_errors.read_text(info / "top_level.txt", "packages").split() if info.is_dir() else []
    patterns = [
        pattern
        for top in tops or [name]
        if top.isidentifier()
        for pattern in (f"{top}.*", f"{top}/**/*")
    ]
    return [
        path.relative_to(info.parent).as_posix()
        for each in patterns
        for path in info.parent.glob(each)
    ]


def _from_info(info: Path) -> Package:
    name, _, rest = info.stem.partition("-")
    has_list = (info / "RECORD").exists()
    files = [str(file) for file in _files(info)] if has_list else _unlisted_files(info, name)
    paths = tuple(os.path.normpath(info.parent / file) for file in files if _NATIVE.search(file))
    return Package(
        normalized(name), rest.partition("-py")[0], _modules(files), paths, str(info.parent), info
    )


def _conda_package(prefix: Path, record: Path) -> Package:
    """One that came with a RECORD is known by that, which pip removes when it replaces the package."""
    entry = json.loads(record.read_bytes())
    native = tuple(str(prefix / file) for file in entry["files"] if _NATIVE.search(file))
    in_site = [found for found in map(_IN_SITE.fullmatch, entry["files"]) if found]
    lists = [prefix / file[0] for file in in_site if file[2].endswith(".dist-info/RECORD")]
    is_listed = any(not each.exists() or each.stat().st_size for each in lists)
    modules = frozenset() if is_listed else _modules([file[2] for file in in_site])
    home = str(prefix / in_site[0][1]) if modules else ""
    return Package(
        normalized(entry["name"]), entry["version"], modules, native, home, conda_record=record
    )


def _from_conda(prefix: Path) -> Iterator[Package]:
    for record in sorted(prefix.glob("conda-meta/*.json")):
        with os_errors.tolerated("packages"), contextlib.suppress(ValueError, KeyError):
            yield _conda_package(prefix, record)


class Packages:
    def __init__(self, search_path: Sequence[str], prefix: str) -> None:
        infos = [info for entry in dict.fromkeys(search_path) for info in _infos(entry)]
        self.all = [*map(_from_info, infos), *_from_conda(Path(prefix))]
        # A link belongs to whoever ships it, but the file behind it does not.
        files = ((path, package) for package in reversed(self.all) for path in package.native)
        self._owners = {
            os.path.realpath(path): package for path, package in files if not os.path.islink(path)
        }

    def named(self, name: str) -> Package | None:
        return next((package for package in self.all if package.name == normalized(name)), None)

    def providing(self, module: str, origin: str | None = None) -> list[Package]:
        """With `origin`, only those installed in the folder that the module is really imported from."""
        providers = [package for package in self.all if module.partition(".")[0] in package.modules]
        return [package for package in providers if not origin or origin.startswith(package.home)]

    def owning(self, path: str) -> Package | None:
        return self._owners.get(os.path.realpath(path))

    def clashes(self, module: str) -> Iterator[FileClash]:
        """Pairs of the module's packages that installed different contents under one name."""
        for first, second in itertools.combinations(self.providing(module), 2):
            if os.path.realpath(first.home) != os.path.realpath(second.home):
                continue
            ours, theirs = first.hashes(), second.hashes()
            differing = [file for file in ours.keys() & theirs.keys() if ours[file] != theirs[file]]
            files = [file for file in differing if _is_code_of(module, first.home, file)]
            files.sort(key=lambda file: (not _NATIVE.search(file), file))
            if files:
                owners = {ours[files[0]]: first.name, theirs[files[0]]: second.name}
                yield FileClash(
                    library=module,
                    packages=[f"{package.name}=={package.version}" for package in (first, second)],
                    count=len(files),
                    examples=files[:_MOST_EXAMPLES],
                    from_conda=[
                        package.name for package in (first, second) if package.conda_record
                    ],
                    on_disk=owners.get(_hash(Path(first.home, files[0]))),
                    only_in={
                        first.name: _only_in(first, second),
                        second.name: _only_in(second, first),
                    },
                )


def _only_in(package: Package, other: Package) -> list[str]:
    return sorted(set(map(stem, package.native)) - set(map(stem, other.native)))


def _is_code_of(module: str, home: str, file: str) -> bool:
    """Packages that share a namespace each ship an `__init__.py` with nothing of their own in it."""
    if re.split("[/.]", file)[0] != module.partition(".")[0]:
        return False
    if not file.endswith("__init__.py"):
        return file.endswith(".py") or bool(_NATIVE.search(file))
    code = re.sub(r"(?m)#.*$", "", os_errors.read_text(Path(home, file), "packages")).strip()
    return bool(code) and "extend_path" not in code and "declare_namespace" not in code


def _hash(path: Path) -> str:
    digest = hashlib.sha256()
    with os_errors.tolerated("packages"), path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return _encoded(digest.digest())

"""Installed packages and their files, from Python's metadata and conda's records."""

import base64
import contextlib
import csv
import hashlib
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import Distribution, PackagePath
from pathlib import Path

from ..model.host import FileClash
from ..platforms import os_errors
from ..words import normalized, stem

_NATIVE = re.compile(r"\.(so(\.[\d.]+)?|dylib|pyd|dll|DLL)$")
_IN_SITE = re.compile(r"((?:.*/)?site-packages)/(.*)")
_LINKS = ("bug|issue|tracker", "source|repository|code|github", "home")  # the best first
_PUBLIC_LINK = re.compile(r"https?://[\w.-]+(/[\w./-]*)?")  # with no credentials and no query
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

    def files(self) -> list[str]:
        """Return the files that its metadata lists, by their paths from the package's home."""
        return list(map(str, _files(self.info))) if self.info else []

    def requirements(self, with_extras: bool = False) -> list[str]:
        """Return the names of the packages that its metadata asks for."""
        lines = (Distribution.at(self.info).requires or []) if self.info else []
        wanted = [line for line in lines if with_extras or not re.search(r";.*\bextra\b", line)]
        return [normalized(re.split(r"[^\w.-]", line)[0]) for line in wanted]

    def tracker(self) -> str:
        """Return the address for reports of bugs that its metadata gives, or else its home page."""
        metadata = Distribution.at(self.info).metadata if self.info else None
        if not metadata:
            return ""
        links = [link.partition(",") for link in metadata.get_all("Project-URL") or []]
        links += [("home", "", address) for address in metadata.get_all("Home-page") or []]
        for kind in _LINKS:
            for label, _, address in links:
                if re.search(kind, label, re.IGNORECASE) and _PUBLIC_LINK.fullmatch(
                    address.strip()
                ):
                    return str(address).strip()
        return ""

    def hashes(self) -> dict[str, str]:
        """Return the recorded hash of each file, by its path from the package's home."""
        if self.conda_record:
            return _conda_hashes(self.conda_record)
        if not self.info:
            return {}
        return {str(file): file.hash.value for file in _files(self.info) if file.hash}


def _conda_hashes(record: Path) -> dict[str, str]:
    entries = json.loads(record.read_bytes()).get("paths_data", {}).get("paths", [])
    hashes = {}
    for entry in entries:
        in_site = _IN_SITE.fullmatch(entry["_path"])
        if in_site and entry.get("sha256"):
            hashes[in_site[2]] = _encoded(bytes.fromhex(entry["sha256"]))
    return hashes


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
    """Return the metadata folders of the packages that are installed in a folder."""
    infos = list(Path(folder).glob("*.dist-info"))
    # An egg-info beside source that is worked on is no installed package.
    if folder.endswith("-packages"):
        infos += Path(folder).glob("*.egg-info")
    return sorted(infos)


def _modules(files: list[str]) -> frozenset[str]:
    """Return the top-level import names that these files provide."""
    names = set()
    for file in files:
        if file.endswith(".py") or _NATIVE.search(file):
            separator = "/" if "/" in file else "."
            names.add(file.partition(separator)[0])
    return frozenset(filter(str.isidentifier, names)) - _NOT_CODE


def _unlisted_files(info: Path, name: str) -> list[str]:
    """Return the files of the modules that a package names. Debian's packages list no files."""
    modules = []
    if info.is_dir():
        modules = os_errors.read_text(info / "top_level.txt", "packages").split()
    paths: list[Path] = []
    for module in modules or [name]:
        if module.isidentifier():
            paths += info.parent.glob(f"{module}.*")
            paths += info.parent.glob(f"{module}/**/*")
    return [path.relative_to(info.parent).as_posix() for path in paths]


def _from_info(info: Path) -> Package:
    name, _, rest = info.stem.partition("-")
    version = rest.partition("-py")[0]
    if (info / "RECORD").exists():
        files = [str(file) for file in _files(info)]
    else:
        files = _unlisted_files(info, name)
    paths = tuple(os.path.normpath(info.parent / file) for file in files if _NATIVE.search(file))
    return Package(normalized(name), version, _modules(files), paths, str(info.parent), info)


def _conda_package(prefix: Path, record: Path) -> Package:
    """Read a package from conda's record of it.

    One that came with a RECORD gets no modules here. It is known by that file, which pip removes
    when it replaces the package.
    """
    entry = json.loads(record.read_bytes())
    native = tuple(str(prefix / file) for file in entry["files"] if _NATIVE.search(file))
    in_site = [found for found in map(_IN_SITE.fullmatch, entry["files"]) if found]
    lists = [prefix / file[0] for file in in_site if file[2].endswith(".dist-info/RECORD")]
    is_listed = any(not path.exists() or path.stat().st_size for path in lists)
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
        self.all: list[Package] = []
        for folder in dict.fromkeys(search_path):
            self.all += map(_from_info, _infos(folder))
        self.all += _from_conda(Path(prefix))
        self._owners: dict[str, Package] = {}
        for package in self.all:
            for path in package.native:
                # A link belongs to whoever ships it, but the file behind it does not.
                if not os.path.islink(path):
                    self._owners.setdefault(os.path.realpath(path), package)

    def named(self, name: str) -> Package | None:
        return next((package for package in self.all if package.name == normalized(name)), None)

    def providing(self, module: str, origin: str | None = None) -> list[Package]:
        """Return the packages that provide a module.

        With `origin`, return only those installed in the folder that it is really imported from.
        """
        providers = [package for package in self.all if module.partition(".")[0] in package.modules]
        return [package for package in providers if not origin or origin.startswith(package.home)]

    def with_requirements(self, packages: Iterable[Package]) -> list[Package]:
        """Return the packages, and then all the installed ones that they require."""
        found = list(dict.fromkeys(packages))
        for package in found:
            required = filter(None, map(self.named, package.requirements()))
            found += [other for other in dict.fromkeys(required) if other not in found]
        return found

    def owning(self, path: str) -> Package | None:
        return self._owners.get(os.path.realpath(path))

    def clashes(self, module: str) -> Iterator[FileClash]:
        """Yield each pair of the module's packages that installed different files of one name."""
        for first, second in itertools.combinations(self.providing(module), 2):
            if os.path.realpath(first.home) == os.path.realpath(second.home):
                clash = _clash(module, first, second)
                if clash:
                    yield clash


def _clash(module: str, first: Package, second: Package) -> FileClash | None:
    firsts = first.hashes()
    seconds = second.hashes()
    differing = [file for file in firsts.keys() & seconds.keys() if firsts[file] != seconds[file]]
    files = [file for file in differing if _is_code_of(module, first.home, file)]
    if not files:
        return None
    files.sort(key=lambda file: (not _NATIVE.search(file), file))
    owners = {firsts[files[0]]: first.name, seconds[files[0]]: second.name}
    return FileClash(
        library=module,
        packages=[f"{package.name}=={package.version}" for package in (first, second)],
        count=len(files),
        examples=files[:_MOST_EXAMPLES],
        from_conda=[package.name for package in (first, second) if package.conda_record],
        on_disk=owners.get(_hash(Path(first.home, files[0]))),
        only_in={first.name: _only_in(first, second), second.name: _only_in(second, first)},
    )


def _only_in(package: Package, other: Package) -> list[str]:
    """Return the names of the shared objects that a package has and the other lacks."""
    return sorted(set(map(stem, package.native)) - set(map(stem, other.native)))


def _is_code_of(module: str, home: str, file: str) -> bool:
    """Tell whether a file holds code of the module.

    Packages that share a namespace each ship an `__init__.py` with nothing of their own in it.
    """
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

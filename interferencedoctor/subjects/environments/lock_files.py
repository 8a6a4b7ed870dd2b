"""Turns uv.lock and pylock.toml into the lines of a requirements file.

uv could install from a lock, but would then build its local projects in the user's own folders.
"""

import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ... import toml
from ...errors import UsageError
from .uv import Refused, Uv

Table = dict[str, Any]
SIGN = re.compile(r"(?m)^\[\[packages?\]\]|^lock-version *=")
_SELECTION = re.compile(r"""["']([\w.-]+)["'] +(not +)?in +(extras|dependency_groups)""")


def _selected(marker: str, groups: list[str]) -> str:
    """Settle a marker's tests of extras and groups, as for an installation that names none."""

    def settled(test: re.Match[str]) -> str:
        is_in = test[3] == "dependency_groups" and test[1] in groups
        return "python_version >= '0'" if is_in != bool(test[2]) else "python_version < '0'"

    return _SELECTION.sub(settled, marker)


def url_of(file: Table, folder: Path) -> str:
    """Return the address of a file or a folder that pylock.toml names."""
    return str(file.get("url") or (folder / file["path"]).resolve().as_uri())


def _requirement(package: Table, folder: Path) -> str:
    name = package["name"]
    source = package.get("directory") or package.get("vcs") or package.get("archive")
    files = [*package.get("wheels", []), *filter(None, [package.get("sdist")])]
    if not source:
        is_only_in_file = len(files) == 1 and "index" not in package
        return f"{name} @ {url_of(files[0], folder)}" if is_only_in_file else _pin(package)
    url = url_of(source, folder)
    if "vcs" in package:
        url = f"{source['type']}+{url}@{source['commit-id']}"
    if "subdirectory" in source:
        url += f"#subdirectory={source['subdirectory']}"
    return f"-e {url}" if source.get("editable") else f"{name} @ {url}"


def _pin(package: Table) -> str:
    return f"{package['name']}=={package['version']}"


def _of_pylock(lock: Table, folder: Path) -> Iterator[str]:
    for package in lock["packages"]:
        if "index" in package:
            yield f"--extra-index-url {package['index']}"
        for wheel in package.get("wheels", []):
            if "path" in wheel:
                yield f"--find-links {(folder / wheel['path']).resolve().parent.as_uri()}"
        marker = _selected(package.get("marker", ""), lock.get("default-groups", []))
        yield " ; ".join(filter(None, [_requirement(package, folder), marker]))


def _of_uv_lock(lock: Table, text: str, folder: Path) -> Iterator[str]:
    """Let uv export a copy. A lock from an old commit lies beside no project, or a changed one."""
    project = "[tool.uv.workspace]\n"
    for package in lock["package"]:
        source = package["source"]
        if "registry" in source:
            is_folder = "://" not in source["registry"]
            place = (folder / source["registry"]).resolve().as_uri()
            yield (
                f"--find-links {place}" if is_folder else f"--extra-index-url {source['registry']}"
            )
        if "." in (source.get("editable"), source.get("virtual")):
            project = f"[project]\nname = {package['name']!r}\nversion = '0'\n"
    words = ["export", "--frozen", "--all-packages", "--no-hashes", "--no-header"]
    if not (folder / "pyproject.toml").exists():
        words.append("--no-emit-workspace")
    with tempfile.TemporaryDirectory() as copy:
        Path(copy, "uv.lock").write_text(text, encoding="utf-8")
        Path(copy, "pyproject.toml").write_text(project, encoding="utf-8")
        yield from Uv(sys.prefix).run(*words, cwd=Path(copy)).splitlines()


def lines_of_lock(path: Path, text: str) -> list[str]:
    folder = path.resolve().parent
    try:
        lock = toml.loads(text)
        if "lock-version" in lock:
            return list(dict.fromkeys(_of_pylock(lock, folder)))
        if "version" in lock:
            return list(dict.fromkeys(_of_uv_lock(lock, text, folder)))
    except KeyError as error:
        raise UsageError(f"cannot read the lock file {path}: an entry lacks {error}") from None
    except (toml.TOMLDecodeError, Refused, TypeError, AttributeError) as error:
        raise UsageError(f"cannot read the lock file {path}: {error}") from None
    raise UsageError(
        f"{path} is neither a uv.lock nor a pylock.toml; export it as a requirements file"
    )

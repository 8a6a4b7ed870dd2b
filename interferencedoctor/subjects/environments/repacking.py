"""Packs an installed distribution into a wheel again, so that it can be installed elsewhere without a build."""

import csv
import hashlib
import os
import zipfile
from importlib.metadata import Distribution
from pathlib import Path, PurePosixPath

from ...words import normalized

_OF_THE_INSTALLER = {
    "RECORD",
    "INSTALLER",
    "REQUESTED",
    "direct_url.json",
    "uv_cache.json",
    "uv_build.json",
}


def _members(distribution: Distribution, data_folder: str) -> dict[str, Path]:
    """Return the installed files by their names in a wheel, without those that an installer makes."""
    commands = {
        point.name for point in distribution.entry_points if point.group.endswith("_scripts")
    }
    members = {}
    for name, *_ in filter(None, csv.reader((distribution.read_text("RECORD") or "").splitlines())):
        recorded, path = PurePosixPath(name), Path(str(distribution.locate_file(name)))
        is_installers = (
            recorded.parent.suffix == ".dist-info" and recorded.name in _OF_THE_INSTALLER
        )
        if is_installers or "__pycache__" in recorded.parts or not path.is_file():
            continue
        from_prefix = [part for part in recorded.parts if part != ".."]
        if recorded.parts[0] != "..":
            members[name] = path
        elif from_prefix[:-1] != ["bin"]:
            members["/".join([data_folder, "data", *from_prefix])] = path
        elif recorded.name not in commands:
            members[f"{data_folder}/scripts/{recorded.name}"] = path
    return dict(sorted(members.items()))


def _content(name: str, path: Path) -> bytes:
    """A script names the Python of the environment that it is in. In a wheel, it names none."""
    content = path.read_bytes()
    first_line, _, rest = content.partition(b"\n")
    if ".data/scripts/" in name and first_line.startswith(b"#!") and b"python" in first_line:
        return b"#!python\n" + rest
    return content


def repack(distribution: Distribution, folder: Path) -> str | None:
    """Return the requirement that installs it, which is the same for the same files. None if it lists no files."""
    name = normalized(distribution.metadata["Name"])
    stem = f"{name.replace('-', '_')}-{distribution.version}"
    members = _members(distribution, f"{stem}.data")
    info = next(
        (
            member.removesuffix("/WHEEL")
            for member in members
            if member.endswith(".dist-info/WHEEL")
        ),
        None,
    )
    if not info:
        return None
    folder.mkdir(exist_ok=True)
    digest = hashlib.sha256()
    with zipfile.ZipFile(folder / "unnamed", "w") as wheel:
        for member, path in members.items():
            content, entry = _content(member, path), zipfile.ZipInfo(member)
            entry.external_attr = path.stat().st_mode << 16
            wheel.writestr(entry, content)
            digest.update(os.fsencode(member) + content)
        with wheel.open(f"{info}/RECORD", "w") as record:
            for member in [*members, f"{info}/RECORD"]:
                record.write(os.fsencode(f'"{member}",,\n'))
    path = (
        folder / digest.hexdigest()[:16] / f"{stem}-py3-none-any.whl"
    )  # it is for this machine and Python only
    if not path.exists():
        path.parent.mkdir()
        (folder / "unnamed").rename(path)
    return f"{name} @ {path.as_uri()}"

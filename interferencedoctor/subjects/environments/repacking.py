"""Packs an installed distribution into a wheel, to install it elsewhere without a build."""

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
    """Return the installed files by their names in a wheel, but for an installer's own."""
    commands = {
        point.name for point in distribution.entry_points if point.group.endswith("_scripts")
    }
    members = {}
    record = distribution.read_text("RECORD") or ""
    for name, *_ in filter(None, csv.reader(record.splitlines())):
        recorded = PurePosixPath(name)
        path = Path(str(distribution.locate_file(name)))
        is_installers = (
            recorded.parent.suffix == ".dist-info" and recorded.name in _OF_THE_INSTALLER
        )
        if is_installers or "__pycache__" in recorded.parts or not path.is_file():
            continue
        from_prefix = [part for part in recorded.parts if part != ".."]
        if recorded.parts[0] != "..":
            members[name] = path
        elif from_prefix[:-1] not in (["bin"], ["Scripts"]):
            members["/".join([data_folder, "data", *from_prefix])] = path
        elif recorded.name.removesuffix(".exe") not in commands:
            members[f"{data_folder}/scripts/{recorded.name}"] = path
    return dict(sorted(members.items()))


def _content(name: str, path: Path) -> bytes:
    """Return a file as a wheel holds it. There, a script names no environment's Python."""
    content = path.read_bytes()
    first_line, _, rest = content.partition(b"\n")
    if ".data/scripts/" in name and first_line.startswith(b"#!") and b"python" in first_line:
        return b"#!python\n" + rest
    return content


def repack(distribution: Distribution, folder: Path) -> str | None:
    """Make the wheel, and return the requirement that installs it.

    That is the same for the same files. Return None if the distribution lists no files.
    """
    name = normalized(distribution.metadata["Name"])
    stem = f"{name.replace('-', '_')}-{distribution.version}"
    members = _members(distribution, f"{stem}.data")
    wheel_files = [member for member in members if member.endswith(".dist-info/WHEEL")]
    if not wheel_files:
        return None
    info = wheel_files[0].removesuffix("/WHEEL")
    folder.mkdir(exist_ok=True)
    digest = hashlib.sha256()
    with zipfile.ZipFile(folder / "unnamed", "w") as wheel:
        for member, path in members.items():
            content = _content(member, path)
            entry = zipfile.ZipInfo(member)
            entry.external_attr = path.stat().st_mode << 16
            wheel.writestr(entry, content)
            digest.update(os.fsencode(member) + content)
        with wheel.open(f"{info}/RECORD", "w") as record:
            for member in [*members, f"{info}/RECORD"]:
                record.write(os.fsencode(f'"{member}",,\n'))
    # Its tag need not be true, since it is for this machine and this Python only.
    path = folder / digest.hexdigest()[:16] / f"{stem}-py3-none-any.whl"
    if not path.exists():
        path.parent.mkdir()
        (folder / "unnamed").rename(path)
    return f"{name} @ {path.as_uri()}"

"""Builds the Pythons of other systems: Windows under Wine, and Arm Linux under QEMU.

    python3 -m tools.emulated NAME ...

They are for what a program does, and say nothing of how fast. Like tools/environments.py, this
uses the standard library only.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .environments import FOLDER, ROOT, BuildError, conda_create, run

WINE = FOLDER / "wine"
ARM = FOLDER / "qemu"
_WINE_PROGRAMS = Path("/usr/lib/wine")  # as Debian has them
_GLIBC = "2.17"  # whose reserve of static TLS is small, and cannot be set
# Microsoft's own copies of these are used, where Wine has stand-ins.
_MICROSOFTS = ("ucrtbase", "concrt140", "msvcp140*", "vcomp140", "vcruntime140*")
# Programs in Rust, such as uv and py-spy, need this function, which Wine 8 has by its older name.
_RANDOM_NUMBERS = "EXPORTS ProcessPrng = advapi32.SystemFunction036\n"
_ALLOW_ARM_PROGRAMS = """
mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
cat /usr/lib/binfmt.d/qemu-aarch64.conf > /proc/sys/fs/binfmt_misc/register
exec "$@"
"""


@dataclass(frozen=True)
class Recipe:
    system: str
    packages: tuple[str, ...]


RECIPES = {
    # The doctor itself runs in this one.
    "windows": Recipe(
        "windows",
        ("--editable", str(ROOT), "numpy==2.4.6", "opencv-python-headless==5.1.0.95"),
    ),
    "windows-qt": Recipe("windows", ("PyQt5==5.15.13", "PyQt5_Qt5==5.15.2", "onnxruntime==1.32.0")),
    "windows-openmp": Recipe("windows", ("torch==2.13.0", "mkl==2026.2.2", "numpy==2.4.6")),
    "arm": Recipe("arm", ("--editable", str(ROOT))),
    "arm-tls": Recipe(
        "arm",
        (
            "numpy==1.19.5",
            "scipy==1.7.3",
            "scikit-learn==1.0.2",
            "opencv-python-headless==4.5.5.64",
            "pyzmq==22.1.0",
            "grpcio==1.38.0",
            "lightgbm==3.3.5",
        ),
    ),
}
_ARM_PYTHONS = {"arm": "3.11", "arm-tls": "3.9"}


def python_of(name: str) -> Path:
    is_windows = RECIPES[name].system == "windows"
    return FOLDER / name / ("Scripts/python.exe" if is_windows else "bin/python")


def in_wine(command: Sequence[str | Path]) -> list[str]:
    """Return the command that runs a Windows command. Its output must go to pipes."""
    system_folder = WINE / "prefix/drive_c/windows/system32"
    native = [path.stem for name in _MICROSOFTS for path in system_folder.glob(f"{name}.dll")]
    left_out = "mscoree,mshtml,winemenubuilder.exe,winedbg.exe"
    variables = {
        "WINEPREFIX": WINE / "prefix",
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": f"{','.join(native or _MICROSOFTS[:1])}=n,b;{left_out}=",
        "KMP_AFFINITY": "disabled",  # Intel's OpenMP would ask for NUMA nodes, which Wine lacks
    }
    settings = [f"{name}={value}" for name, value in variables.items()]
    wine = str(_WINE_PROGRAMS / "wine64")
    return ["env", "-u", "PYTHONDONTWRITEBYTECODE", *settings, wine, *map(str, command)]


@contextlib.contextmanager
def wine_running() -> Iterator[None]:
    """Keep our own Wine's services running. Started by a command, they would hold its pipes."""
    variables = os.environ | {"WINEPREFIX": str(WINE / "prefix")}
    server, null = _WINE_PROGRAMS / "wineserver", subprocess.DEVNULL
    subprocess.run([server, "--persistent"], env=variables, stdout=null, stderr=null)
    try:
        subprocess.run(in_wine(["wineboot"]), stdin=null, stdout=null, stderr=null)
        yield
    finally:
        subprocess.run([server, "--kill"], env=variables)
        subprocess.run([server, "--wait"], env=variables)


def in_qemu(command: Sequence[str | Path]) -> list[str]:
    """Return the command that runs one in a namespace of its own, where Arm programs can start."""
    variables = [f"QEMU_LD_PREFIX={ARM / 'root'}", "QEMU_CPU=neoverse-n1"]
    apart = ["unshare", "--map-root-user", "--mount", "sh", "-ec", _ALLOW_ARM_PROGRAMS, "sh"]
    return ["env", "-u", "PYTHONDONTWRITEBYTECODE", *variables, *apart, *map(str, command)]


def _run_in_wine(*command: str | Path) -> None:
    with wine_running():
        done = subprocess.run(in_wine(command), input=b"", capture_output=True)
    if done.returncode:
        sys.stderr.buffer.write(done.stdout + done.stderr)
        raise BuildError(f"this failed under Wine: {' '.join(map(str, command))}")


def _build_wine() -> None:
    """Lay conda's Python out as python.org's is, with the C++ runtime in the system's folder.

    Beside python.exe that runtime would win over every wheel's copy, and hide their clashes.
    """
    if not (_WINE_PROGRAMS / "wine64").exists():
        raise BuildError("Wine is missing; on Debian, install wine and wine64")
    python = WINE / "python"
    conda_create(python, "python=3.11", "--platform=win-64", "--always-copy")
    (WINE / "prefix").mkdir()
    _run_in_wine("winecfg", "-v", "win10")
    system_folder = WINE / "prefix/drive_c/windows/system32"
    for name in _MICROSOFTS:
        for path in python.glob(f"{name}.dll"):
            shutil.copy(path, system_folder)
            if not name.startswith("vcruntime"):
                path.unlink()
    for path in python.glob("api-ms-win-*.dll"):
        path.unlink()
    for path in python.glob("Library/bin/*.dll"):
        if not path.name.startswith("api-ms-") and not (system_folder / path.name).exists():
            shutil.copy(path, python / "DLLs")
    shutil.rmtree(python / "Library/bin")
    exports = WINE / "bcryptprimitives.def"
    exports.write_text(_RANDOM_NUMBERS)
    stand_in = system_folder / "bcryptprimitives.dll"
    if not stand_in.exists():
        run("ld", "-m", "i386pep", "--shared", "--entry=0", exports, "-o", stand_in)


def _build_qemu() -> None:
    """QEMU looks for every absolute path in `root` first, so that holds only the C libraries."""
    if not shutil.which("qemu-aarch64-static"):
        raise BuildError("QEMU is missing; on Debian, install qemu-user-static")
    os.environ["CONDA_OVERRIDE_GLIBC"] = _GLIBC
    arm, glibc, libraries = "--platform=linux-aarch64", ARM / "glibc", ARM / "root/lib64"
    for version in _ARM_PYTHONS.values():
        conda_create(ARM / version, f"python={version}", arm, "--no-pyc")
    conda_create(glibc, f"sysroot_linux-aarch64={_GLIBC}", "libstdcxx", "libgomp", "libzlib", arm)
    libraries.mkdir(parents=True)
    paths = list(glibc.glob("aarch64-conda-linux-gnu/sysroot/lib64/*.so*"))
    for name in ("stdc++", "gcc_s", "gomp", "z"):
        paths += glibc.glob(f"lib/lib{name}.so.*")
    for path in paths:
        shutil.copy(path, libraries, follow_symlinks=False)
    (ARM / "root/lib").symlink_to("lib64")
    shutil.rmtree(glibc)


def _create(name: str) -> None:
    folder, recipe, python = FOLDER / name, RECIPES[name], python_of(name)
    if recipe.system == "windows":
        _run_in_wine(WINE / "python/python.exe", "-m", "venv", folder)
        _run_in_wine(python, "-m", "pip", "install", "--no-compile", *recipe.packages)
        return
    uv, base = FOLDER / "dev/bin/uv", ARM / _ARM_PYTHONS[name] / "bin/python"
    run(*in_qemu([uv, "venv", "--quiet", "--no-project", "--python", base, folder]))
    run(*in_qemu([uv, "pip", "install", "--quiet", "--python", python, *recipe.packages]))


def _once(folder: Path, wanted: str, create: Callable[[], None]) -> None:
    """Make a folder afresh, unless its stamp shows that it is what is wanted."""
    stamp = folder / "recipe.txt"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Building .envs/{folder.name}", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)
    create()
    stamp.write_text(wanted)


def build(name: str) -> None:
    recipe = RECIPES[name]
    base, create_base = (WINE, _build_wine) if recipe.system == "windows" else (ARM, _build_qemu)
    _once(base, f"{base}\n", create_base)
    wanted = f"{FOLDER / name}\n{recipe}\n"
    if "--editable" in recipe.packages:
        wanted += (ROOT / "pyproject.toml").read_text()
    _once(FOLDER / name, wanted, lambda: _create(name))


def main() -> int:
    parser = argparse.ArgumentParser(description="Builds emulated Pythons under .envs/.")
    parser.add_argument("names", nargs="+", choices=RECIPES, metavar="NAME")
    try:
        for name in parser.parse_args().names:
            build(name)
    except BuildError as error:
        print(f"Cannot build it: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

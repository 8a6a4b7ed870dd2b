"""Builds the environments under .envs/ that the demo, the tests and the benchmark examine.

    python3 tools/environments.py [--optional] NAME ...

An environment is built again only when its recipe changes. One that is a symbolic link is yours,
and is left alone. This runs before anything is installed, so it uses the standard library only.
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / ".envs"
PYTHONS = [f"3.{minor}" for minor in range(7, 15)]
OUR_PYTHON = "{}.{}".format(*sys.version_info)


@dataclass(frozen=True)
class Recipe:
    python: str
    packages: tuple[str, ...] = ()
    conda: bool = False
    # Where that Python or those releases cannot be had, ours and the newest will do.
    flexible: bool = False
    then: tuple[str, ...] = ()  # installed afterwards, over the others
    platform: str = field(default="", repr=False)  # of wheels that are only to be read


_DEMO = (
    "apache-tvm==0.27.0.post1",
    "opencv-python-headless==5.1.0.95",
    "mkl==2026.2.2; platform_machine == 'x86_64' and sys_platform == 'linux'",
    "scikit-learn==1.9.1",
    "scipy==1.17.1",
    "numpy==2.4.6",
)
_ML = ("torch==2.13.0", "onnxruntime==1.32.0", "numba==0.68.1", "av==18.1.1")
_APPS = ("gunicorn==27.0.1", "ipykernel==7.4.0", "pytest==9.2.0", "pytest-cov==7.1.0")
_MORE = (
    "xgboost-cpu==3.2.0",
    "lightgbm==4.7.0",
    "tensorflow-cpu==2.22.0",
    "jax==0.10.2",
    "numpy==2.4.6",
)
_SUITES = (*_DEMO[3:], "pytest==9.2.0", "hypothesis==6.100.0")
RECIPES = {
    "dev": Recipe(
        OUR_PYTHON if OUR_PYTHON not in PYTHONS[:3] else "3.11", ("--editable", f"{ROOT}[dev]")
    ),
    "demo": Recipe("3.11", _DEMO, flexible=True),
    "ml": Recipe("3.11", (*_DEMO, *_ML, *_APPS, "polars==2.2.0", "line_profiler==5.1.0")),
    # Without PyTorch, which TVM would import.
    "apps": Recipe("3.11", (*_DEMO[:2], *_APPS, "numpy==2.4.6")),
    "more": Recipe("3.11", _MORE),
    "mxnet": Recipe("3.8", ("mxnet==1.9.1", "numpy==1.23.5")),
    "gevent": Recipe("3.10", ("gevent==21.12.0", "numpy==2.2.6", "setuptools==69.5.1")),
    "highs": Recipe("3.12", ("highspy==1.15.1", "ortools==9.14.6206", "numpy==2.5.5")),
    "clash": Recipe(
        "3.11", ("opencv-python==4.10.0.84", "opencv-python-headless==4.13.0.92", "numpy==2.4.6")
    ),
    "sessions": Recipe("3.11", ("onnxruntime==1.15.1", "numpy==1.26.4", "onnx==1.14.1")),
    "nested": Recipe("3.11", ("numba==0.61.2", "numpy==2.2.6", "scipy==1.15.3")),
    "hdf5": Recipe("3.11", ("netCDF4==1.7.1.post1", "h5py==3.11.0", "numpy==1.26.4")),
    "qt": Recipe("3.8", ("opencv-python==4.6.0.66", "PyQt5==5.15.9")),
    "qt-headless": Recipe("3.8", ("opencv-python-headless==4.6.0.66", "PyQt5==5.15.9")),
    "layers": Recipe("3.12", ("numba==0.63.0",)),
    "subnormals": Recipe("3.10", ("ctranslate2==3.1.0", "numpy==1.23.5")),
    "providers": Recipe("3.11", ("onnxruntime-gpu==1.23.2",), then=("onnxruntime==1.23.2",)),
    "window": Recipe("3.9", ("av==12.3.0", "opencv-python==4.7.0.72", "numpy==1.26.4")),
    "projection": Recipe("3.7", ("osmium==2.15.3", "pyproj==2.4.0")),
    "pybind": Recipe("3.11", ("scipy==1.15.0", "highspy==1.9.0")),
    "abi": Recipe("3.11", ("opencv-python-headless==4.8.1.78", "numpy==2.2.6")),
    "preload": Recipe("3.10", ("xgboost==1.6.1", "numpy==1.23.5", "gunicorn==23.0.0")),
    "old": Recipe("3.7", ("opencv-python-headless==4.0.0.21", "numpy==1.21.6")),
    "suites3.8": Recipe(
        "3.8", ("scikit-learn==1.3.2", "numpy==1.24.4", "pytest==7.4.4", "hypothesis==6.100.0")
    ),
    "suites3.11": Recipe("3.11", _SUITES),
    "suites3.13": Recipe("3.13", _SUITES),
    "java": Recipe("3.11", ("jpype1==1.5.2", "absl-py==2.5.1")),
    "nvrtc": Recipe("3.10", ("nvidia-cuda-nvrtc-cu11==11.7.99",)),
    "parquet": Recipe("3.11", ("pyarrow==14.0.1", "pandas==2.1.4", "numpy==1.26.4")),
    # Used on top of `ml`, which has PyTorch.
    "openvino": Recipe("3.11", ("openvino==2026.5.1", "numpy==2.4.6")),
    "tables": Recipe("3.11", ("pandas==2.0.3", "numpy==2.2.6")),
    "desktop": Recipe("3.11", ("opencv-python==4.10.0.84", "numpy==2.4.6")),
    "old-sqlite": Recipe("3.7", ("sqlite=3.32.3",), conda=True),
    "mixed": Recipe("3.11", ("scipy=1.17.1", "pip"), conda=True, then=("torch==2.13.0",)),
    "jobs": Recipe("3.11", ("drmaa==0.7.9", "numpy==2.4.6")),
    "signatures": Recipe("3.11", ("uwsgi==2.0.28", "xmlsec==1.3.14", "lxml==5.2.1")),
    "openvino2024": Recipe("3.11", ("openvino==2024.6.0", "numpy==2.1.3")),
    # Used on top of `ml`.
    "mkl-service": Recipe("3.11", ("mkl-service==2.4.1", "mkl==2024.2.2")),
    "grpc": Recipe("3.11", ("grpcio==1.62.2",)),
    "reference-blas": Recipe(
        "3.11", ("numpy=2.4.6", "libblas=*=*netlib", "libopenblas"), conda=True
    ),
    "messages": Recipe("3.11", ("protobuf==7.37.1",)),
    "neighbours": Recipe(
        "3.11", ("faiss-cpu=1.10.0", "libopenblas=*=*pthreads*", "libblas=*=*openblas"), conda=True
    ),
    "simulations": Recipe(
        "3.10", ("numpy", "llvm-openmp=16.0.0", "libopenblas=0.3.21=*openmp*"), conda=True
    ),
    "slopes": Recipe("3.11", ("polars==0.18.2", "scikit-learn==1.3.2", "numpy==1.26.4")),
    # Used on top of `ml`.
    "service": Recipe(
        "3.11", ("transformers==5.27.1", "fastapi==0.169.1", "uvicorn==0.58.0", "numpy==2.4.6")
    ),
    "macos-wheels": Recipe(
        "3.11",
        (
            "torch==2.13.0",
            "scikit-learn==1.9.1",
            "faiss-cpu==1.16.1",
            "lightgbm==4.7.0",
            "xgboost==3.2.0",
        ),
        platform="macosx_15_0_arm64",
    ),
    "writers": Recipe("3.11", ("lmdb==1.4.1",)),
    "conda": Recipe("3.12", ("numpy=2.5.4", "libblas=*=*mkl"), conda=True),
    "free-threaded": Recipe("3.14", ("python-freethreading",), conda=True),
    **{f"python{version}": Recipe(version) for version in PYTHONS},
}


class BuildError(Exception):
    pass


def run(*command: str | Path) -> None:
    if subprocess.run(command, stdin=subprocess.DEVNULL).returncode:
        raise BuildError(f"this failed: {' '.join(map(str, command))}")


def _output(*command: str | Path) -> str:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    except OSError:
        return ""
    return "" if done.returncode else done.stdout.strip()


def conda_create(folder: Path, *packages: str) -> None:
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if not conda:
        raise BuildError(f"{packages[0]} needs micromamba, mamba or conda on PATH")
    channel = ["--override-channels", "-c", "conda-forge"]
    run(conda, "create", "--quiet", "--yes", "--prefix", folder, *channel, *packages)


def _installed_pythons(version: str) -> Iterator[str | Path]:
    yield sys.executable
    yield f"python{version}"
    pyenv = Path(_output("pyenv", "root") or Path.home() / ".pyenv")
    yield from sorted(pyenv.glob(f"versions/{version}.*/bin/python"))
    yield _output("uv", "python", "find", version)


def _python(version: str) -> str | Path:
    """Find a Python of that version, or fetch one with conda.

    Each candidate is run: a pyenv shim is on PATH whether or not its version is selected.
    """
    fetched = FOLDER / "interpreters" / version
    check = "import ensurepip, sys; print('%d.%d' % sys.version_info[:2])"
    for candidate in (*_installed_pythons(version), fetched / "bin" / "python"):
        if _output(candidate, "-c", check) == version:
            return candidate
    try:
        conda_create(fetched, f"python={version}")
    except BuildError as error:
        raise BuildError(
            f"no Python {version} with venv on PATH, in pyenv or in uv, and {error}"
        ) from None
    return fetched / "bin" / "python"


def _pip_install(folder: Path, packages: tuple[str, ...]) -> None:
    run(folder / "bin" / "python", "-m", "pip", "install", "--quiet", *packages)


def _create(folder: Path, recipe: Recipe) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    try:
        if recipe.conda:
            conda_create(folder, f"python={recipe.python}", *recipe.packages)
        elif recipe.platform:
            run(_python(recipe.python), "-m", "venv", folder)
            site = folder / f"lib/python{recipe.python}/site-packages"
            foreign = (
                "--no-deps",
                "--no-compile",
                f"--platform={recipe.platform}",
                f"--target={site}",
            )
            _pip_install(folder, (*foreign, *recipe.packages))
        elif recipe.packages:
            run(_python(recipe.python), "-m", "venv", folder)
            _pip_install(folder, recipe.packages)
        else:
            run(_python(recipe.python), "-m", "venv", "--without-pip", folder)
        if recipe.then:
            _pip_install(folder, recipe.then)
    except BaseException:
        # Tests take any folder that is there for a whole one.
        shutil.rmtree(folder, ignore_errors=True)
        raise


def build(name: str) -> None:
    """Build an environment, unless its stamp shows that it was built from the same recipe."""
    folder = FOLDER / name
    recipe = RECIPES[name]
    stamp = folder / "recipe.txt"
    wanted = f"{folder}\n{recipe}\n"
    if name == "dev":
        wanted += (ROOT / "pyproject.toml").read_text()
    if folder.is_symlink():
        return
    if stamp.exists() and stamp.read_text() == wanted and (folder / "bin/python").exists():
        return
    print(f"Building .envs/{name}", file=sys.stderr)
    try:
        _create(folder, recipe)
    except BuildError as error:
        if not recipe.flexible:
            raise
        print(f"{error}\nTrying the newest releases on Python {OUR_PYTHON}", file=sys.stderr)
        unpinned = tuple(re.sub(r"==\d[\w.]*", "", package) for package in recipe.packages)
        _create(folder, Recipe(OUR_PYTHON, unpinned))
    stamp.write_text(wanted)


def main() -> int:
    parser = argparse.ArgumentParser(description="Builds environments under .envs/.")
    parser.add_argument(
        "names", nargs="+", choices=RECIPES, metavar="NAME", help=", ".join(RECIPES)
    )
    parser.add_argument(
        "--optional", action="store_true", help="outside CI, skip any that cannot be built"
    )
    arguments = parser.parse_args()
    for name in arguments.names:
        try:
            build(name)
        except BuildError as error:
            print(f"Cannot build .envs/{name}: {error}", file=sys.stderr)
            if os.environ.get("CI") or not arguments.optional:
                return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

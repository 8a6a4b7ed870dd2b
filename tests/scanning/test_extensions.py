"""A scan loads an extension module that its probe does not, if the files say that it may fail."""

import shutil

import pytest
from fixtures.build import record_package
from fixtures.loading import MODULE, NAME, Reader
from fixtures.scans import scan
from support import environment


def packages(programs, edition):
    """`early` loads a copy by its path. `suite` is well after that, but for its module `parts`."""
    reader = Reader(programs)
    other = reader.copy("system", edition)
    programs.write(f"import ctypes\nctypes.CDLL({str(other)!r})", "site-packages/early.py")
    programs.write("", "site-packages/suite/__init__.py")
    programs.write(
        MODULE.replace("reader.libs", ".").replace("libreader", "_parts"),
        "site-packages/suite/parts.py",
    )
    reader.own.with_name("libreader.so").rename(reader.site / "suite" / "_parts.so")
    reader.own.rename(reader.site / "suite" / NAME)
    shutil.rmtree(reader.site / "reader-1.0.dist-info")
    files = ["suite/__init__.py", "suite/parts.py", "suite/_parts.so", f"suite/{NAME}"]
    record_package(reader.site, "suite", dict.fromkeys(files, b""))
    return {"PYTHONPATH": reader.site}


@pytest.mark.parametrize("edition", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_an_extension_that_another_packages_copy_would_break(programs, edition):
    result = scan(
        "--all",
        "--quick",
        "early",
        "suite",
        env=packages(programs, edition),
        python=environment("python3.11"),
    )
    assert result.errors == (["shared-library:early"] if edition == 1 else [])
    loaded = {one["name"]: one["submodules"] for one in result.report["environment"]["libraries"]}
    assert loaded["suite"] == (["suite.parts"] if edition == 1 else [])

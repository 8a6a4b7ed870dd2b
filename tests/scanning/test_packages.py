"""What a scan does with unknown packages: their submodules, and the symbols that they share."""

import pytest
from fixtures.build import compile_library, record_package
from fixtures.scans import faults, gaps, only, scan
from support import environment


@pytest.fixture
def install(tmp_path):
    """A package of these files. A shared object is given as its source and flags."""

    def make(name, files):
        for file, content in files.items():
            path = tmp_path / file
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content) if isinstance(content, str) else compile_library(
                content[0], path, *content[1:]
            )
        record_package(tmp_path, name, {file: (tmp_path / file).read_bytes() for file in files})

    return make


def scan_packages(folder, *names):
    return scan(*names, "--quick", python=environment("python3.11"), env={"PYTHONPATH": folder})


def test_a_clash_in_a_submodule_is_found_past_one_that_is_broken(install, tmp_path):
    registers = "import sys\nassert not hasattr(sys, 'taken'), 'registered twice'\nsys.taken = True"
    parts = {
        "calm": "",
        "broken": "import no_such_dependency",
        "solver": registers,
        "tests": "raise SystemExit",
    }
    files = {f"large/{name}/__init__.py": code for name, code in parts.items()}
    install(
        "large",
        {"large/__init__.py": "", **files, **{f"large/{name}/_core.abi3.so": "" for name in parts}},
    )
    install("small", {"small.py": registers})
    result = scan_packages(tmp_path, "large", "small")
    steps = only(result, "import-order")["scenario"]["treatment"]["steps"]
    assert [step["module"] for step in steps if "module" in step] == ["large.solver"]
    assert "large.broken" in gaps(result) and "large.tests" not in gaps(result)
    assert "only imported" in gaps(result)


def lender(install, tmp_path, name, more=""):
    """Each has its own libcodec.so, and gets whichever was loaded first."""
    own = tmp_path / name / "libcodec.so"
    files = {
        f"{name}/libcodec.so": ["codec.c", "-DSYMBOL=decode", "-Wl,-soname,libcodec.so"],
        f"{name}/libuser.so": [
            "codec.c",
            "-DSYMBOL=decode",
            "-DUSER",
            str(own),
            "-Wl,-rpath,$ORIGIN",
        ],
        f"{name}/__init__.py": (
            f"import ctypes, sys\nctypes.CDLL(__path__[0] + '/libuser.so')\n{more}"
        ),
    }
    install(name, files)


def test_symbols_that_another_package_answers_are_evidence_and_no_finding(install, tmp_path):
    lender(install, tmp_path, "one"), lender(install, tmp_path, "two")
    result = scan_packages(tmp_path, "one", "two")
    bound = {
        (binding["package"], binding["lender"], *binding["symbols"])
        for binding in result.report["bindings"]
    }
    assert (bound, faults(result)) == ({("one", "two", "decode"), ("two", "one", "decode")}, [])


def test_such_a_pair_is_tried_without_the_library_that_stands_between_them(install, tmp_path):
    lender(install, tmp_path, "one")
    lender(install, tmp_path, "two", "assert 'one' not in sys.modules or 'between' in sys.modules")
    install("between", {"between.py": ""})
    finding = only(scan_packages(tmp_path, "one", "between", "two"), "import-order")
    assert finding["id"] == "import-order:one+two"
    assert "two 1.0 takes decode from one 1.0's libcodec.so" in " ".join(finding["evidence"])

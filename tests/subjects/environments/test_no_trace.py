"""`bisect` builds nothing in the user's source tree, and all its trials start alike."""

import subprocess
import sys
from pathlib import Path

import pytest
from fixtures.wheels import Index
from support import doctor, environment

from interferencedoctor.subjects.environments.sources import SourceCopies

UV = Path(sys.executable).with_name("uv")
PROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""
# Like a compiler, it leaves its product in the source tree, and a variable decides what that is.
BACKEND = """
import os, zipfile

def build(folder, files):
    files["mine-1.dist-info/METADATA"] = "Metadata-Version: 2.1\\nName: mine\\nVersion: 1\\n"
    files["mine-1.dist-info/WHEEL"] = (
        "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    )
    files["mine-1.dist-info/RECORD"] = "".join(name + ",,\\n" for name in files)
    with zipfile.ZipFile(folder + "/mine-1-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return "mine-1-py3-none-any.whl"

def compile_in_place():
    with open("mine.py", "w") as module:
        module.write("WITH_GPU = %r" % os.environ.get("WITH_GPU"))

def build_wheel(folder, *_, **__):
    compile_in_place()
    return build(folder, {"mine.py": open("mine.py").read()})

def build_editable(folder, *_, **__):
    compile_in_place()
    return build(folder, {"mine.pth": os.getcwd()})
"""


@pytest.fixture
def index(tmp_path):
    index = Index(tmp_path / "index")
    index.release("other", 1, 2), index.release("tool", 1, 2)
    return index


@pytest.fixture
def source(programs):
    programs.write(BACKEND, "my source/backend.py")
    return programs.write(PROJECT, "my source/pyproject.toml").parent


def contents(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def guilty(programs, index, good, bad, program):
    words = [
        "--good",
        good,
        "--bad",
        bad,
        "--python",
        environment("python3.11"),
        "--format",
        "json",
    ]
    variables = index.env | {"UV_CACHE_DIR": programs.folder / "cache"}
    result = doctor("bisect", *words, programs.write(program), cwd=programs.folder, env=variables)
    assert result.code == 1, (result.err, result.out[-2000:])
    return result.report["bisection"]["guilty"]


@pytest.mark.slow
@pytest.mark.parametrize("how", [["-e"], []])
def test_a_package_that_the_user_built_is_used_as_it_was_built(programs, index, source, how):
    sides = [programs.folder / "old", programs.folder / "new"]
    for version, side in enumerate(sides, 1):
        subprocess.run(
            [UV, "-q", "venv", "--python", environment("python3.11") / "bin/python", side],
            check=True,
        )
        install = [
            UV,
            "-q",
            "pip",
            "install",
            "--no-cache",
            "--no-index",
            "-f",
            index.folder,
            "--python",
            side,
        ]
        subprocess.run(
            ["env", "WITH_GPU=1", *install, f"tool=={version}", *how, source], check=True
        )
    before = contents(source)
    program = (
        "import mine, tool\nif not mine.WITH_GPU: raise SystemExit(9)\nassert tool.VERSION == 1"
    )
    assert guilty(programs, index, *sides, program) == ["tool"]
    assert contents(source) == before


@pytest.mark.slow
def test_a_folder_that_a_requirements_file_names_is_built_in_a_copy(programs, index, source):
    programs.write(f"-e {source.as_uri()}", "common.txt")
    sides = [
        programs.write(f"-r common.txt\ntool=={version}", f"{version}.txt") for version in (1, 2)
    ]
    before = contents(source)
    assert guilty(programs, index, *sides, "import mine, tool\nassert tool.VERSION == 1") == [
        "tool"
    ]
    assert contents(source) == before


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("-e .", "-e {}"),
        (".[gpu]  # ours", "{}[gpu]  # ours"),
        ("--editable=../my source", "--editable={}"),
        ("mine[gpu] @ URL ; os_name == 'posix'", "mine[gpu] @ {} ; os_name == 'posix'"),
        ("-e URL#egg=mine", "-e {}#egg=mine"),
        ("tool==1", "tool==1"),
        ("-f .", "-f ."),
        ("tool @ https://host.invalid/tool.whl", "tool @ https://host.invalid/tool.whl"),
    ],
)
def test_each_way_to_name_a_folder_leads_to_the_copy(tmp_path, source, line, expected):
    (redirected,) = SourceCopies(tmp_path / "copies").redirected(
        [line.replace("URL", source.as_uri())], source
    )
    assert redirected == expected.format((tmp_path / "copies/0/my source").as_uri())


@pytest.mark.parametrize("cache", ["'built'", "sys.prefix + '/built'"])
def test_a_cache_that_one_trial_builds_does_not_hide_the_guilty_package(programs, index, cache):
    program = f"""
        import os, sys, tool
        if not os.path.exists({cache}):
            assert tool.VERSION == 1
            open({cache}, "w").close()
    """
    sides = [
        programs.write(f"other=={version}\ntool=={version}", f"{version}.txt") for version in (1, 2)
    ]
    assert guilty(programs, index, *sides, program) == ["tool"]
    assert not (programs.folder / "built").exists()

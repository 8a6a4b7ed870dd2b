import subprocess
import sys
from pathlib import Path

import pytest
from support import doctor

AWKWARD = """a b'"$(touch ran)\\"""


def finding(id, *fixes):
    return id, "error", {"fixes": [{"status": "verified"} | fix for fix in fixes]}


def written(report, name, *more):
    result = doctor("report", report, "--fixes", name, *more)
    assert result.code == 1, result.err
    return [
        line for line in Path(name).read_text().splitlines() if line and line[0] != "#"
    ], result.err


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("fixes.sh", ["export TVM_BIND_THREADS=0"]),
        (".env", ["TVM_BIND_THREADS=0"]),
        ("Dockerfile.fixes", ["ENV TVM_BIND_THREADS=0"]),
        ("env.yaml", ["env:", "  - name: TVM_BIND_THREADS", '    value: "0"']),
        ("prelude.py", ["import os", """os.environ["TVM_BIND_THREADS"] = '0'"""]),
    ],
)
def test_each_form_holds_the_verified_fix_only(saved, name, lines):
    useless = {"env": {"TVM_NUM_THREADS": "1"}, "status": "ineffective"}
    assert (
        written(saved(finding("affinity:tvm", useless, {"env": {"TVM_BIND_THREADS": "0"}})), name)[
            0
        ]
        == lines
    )


def test_values_and_ids_stay_data(saved, monkeypatch):
    monkeypatch.setenv("GONE", "1")
    report = saved(
        finding("spin:a\ntouch ran\ropen('ran', 'w')", {"env": {"ODD": AWKWARD, "GONE": None}}),
        finding("spin:b", {"env": {"X;touch ran": "1"}}),
    )
    written(report, "shell", "--fixes-format", "shell")
    written(report, "prelude.py")
    shell = ["sh", "-c", '. ./shell; printf %s "$ODD$GONE"']
    python = [
        sys.executable,
        "-c",
        "import prelude, os; print(os.getenv('ODD') + os.getenv('GONE', ''), end='')",
    ]
    assert [subprocess.check_output(command, text=True) for command in (shell, python)] == [
        AWKWARD
    ] * 2
    assert not Path("ran").exists()


def test_a_form_takes_the_alternative_that_it_can_carry_and_names_the_rest(saved):
    code, variable = {"code": "import second"}, {"env": {"A_THREADS": "1"}}
    report = saved(
        finding("spin:a", code, variable),
        finding("import-order:b", code),
        finding("float-mode:c", {"code": "save()\n# ... then, right after import c\nrestore()"}),
        finding("file-clash:d", {"command": "pip uninstall d"}),
        finding("affinity:e", {"env": {"OMP_PROC_BIND": None}}),
        finding("quota:f", {"env": {"A_THREADS": "2"}}),
        finding("fork:g", {"env": {"B": "1"}, "status": "untested"}),
        cure={
            "fixes": [code | {"status": "verified"}],
            "status": "verified",
            "cures": ["spin:a", "import-order:b"],
        },
    )
    lines, said = written(report, "fixes.env")
    assert lines == ["A_THREADS=1"] and "spin:a" not in said
    for id in ("import-order:b", "float-mode:c", "file-clash:d", "affinity:e", "quota:f", "fork:g"):
        assert id in said and id in Path("fixes.env").read_text()
    lines, said = written(report, "prelude.py")
    assert lines[-1] == "import second" and "import-order:b" not in said and "float-mode:c" in said


def test_a_file_of_the_users_is_not_overwritten(saved):
    report = saved(finding("spin:a", {"env": {"A": "1"}}))
    Path("Dockerfile").write_text("FROM python")
    assert doctor("report", report, "--fixes", "Dockerfile").code == 2
    assert Path("Dockerfile").read_text() == "FROM python"
    assert written(report, "ours.sh") == written(report, "ours.sh")


@pytest.mark.parametrize(
    "fix",
    [
        {"code": 'import multiprocessing\nmultiprocessing.set_start_method("spawn")'},
        {"env": {"PYTHON_GIL": "0"}},
        {"code": "import threadpoolctl", "note": "needs: pip install threadpoolctl"},
    ],
)
def test_a_scans_cure_that_could_break_a_program_is_only_named(saved, fix):
    lines, said = written(saved(finding("fork:a", fix)), "prelude.py")
    assert lines == [] and "Cannot carry the cure for fork:a" in said


@pytest.mark.parametrize("name", ["fixes.env", "fixes.sh"])
def test_a_file_is_loaded_by_the_command_that_it_gives(saved, name):
    written(saved(finding("affinity:tvm", {"env": {"BIND": "0"}})), name)
    command = Path(name).read_text().split("`")[1]
    assert subprocess.check_output(["sh", "-c", f"{command}; printenv BIND"]) == b"0\n"


def test_code_that_a_form_cannot_carry_keeps_its_lines(saved):
    written(saved(finding("spin:a", {"code": "class Quiet:\n    spins = 0"})), "fixes.sh")
    assert "#     class Quiet:\n#         spins = 0\n" in Path("fixes.sh").read_text()

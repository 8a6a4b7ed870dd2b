"""Steps are found by running them, and `report --only` makes an issue of them."""

import re
import subprocess

import pytest
from support import doctor, environment

from interferencedoctor.report.reproduction.public_text import public_wrapper

LONG = """
    import json, os
    import early
    import helpers
    token = os.environ["SERVICE_TOKEN"]
    settings = json.load(open("settings.json"))
    def main():
        import late
        print("report for Acme", helpers.NAME)
        if settings["send"]:
            os.system("touch sent")
        late.native.use()
    main()
"""


@pytest.fixture
def clash(programs, library):
    library("early", "claim")
    library("late", "enter")
    programs.write("NAME = 1", "helpers.py")
    programs.write('{"send": false}', "settings.json")


def issue(programs, result, id):
    saved = programs.write(result.out, "saved.json")
    text = doctor("report", saved, "--only", id).out
    assert len(text.splitlines()) < 80
    steps = re.search(r"(?s)## Steps.*?```python\n(.*?)```.*## Expected", text)
    return text, steps and steps[1]


def run(programs, *words):
    return programs.run(*words, python="python3.11", env={"SERVICE_TOKEN": "tulips-and-roses"})


def test_a_script_is_cut_down_to_lines_that_fail_by_themselves(programs, clash, tmp_path_factory):
    result = run(programs, "--verify", programs.write(LONG))
    text, steps = issue(programs, result, "import-order:early+late")
    assert steps.splitlines() == [
        "import early",
        "def main():",
        "    import late",
        "    late.native.use()",
        "main()",
    ]
    python, empty = environment("python3.11") / "bin" / "python", tmp_path_factory.mktemp("empty")
    assert subprocess.run([python, "-c", steps], cwd=empty).returncode == -11
    assert not re.search("tulips|settings|helpers", text)
    parts = [
        "# late crashes",
        "Expected",
        "Actual",
        "Versions",
        "Project",
        "Evidence",
        "Workaround",
    ]
    assert sorted(parts, key=text.index) == parts


def test_the_imports_alone_are_tried_even_by_a_plain_run(programs, library):
    library("rounder", "round_up")
    result = run(programs, programs.write("import rounder\nprint(open('program.py').read())"))
    _, steps = issue(programs, result, "float-mode:rounder")
    assert "import rounder" in steps and "open" not in steps


def test_steps_that_need_the_users_files_are_no_reproduction(programs, clash):
    source = "import early, late, helpers\nif helpers.NAME:\n    late.native.use()"
    result = run(programs, "--verify", "--repro", "scripts", programs.write(source))
    text, steps = issue(programs, result, "import-order:early+late")
    assert not steps and "This report has no reproduction" in text


def test_steps_that_were_never_run_are_not_shown(programs, clash):
    result = run(programs, "--verify", programs.write("import early, late\nlate.native.use()"))
    report = result.report
    assert issue(programs, result, "import-order:early+late")[1]
    result.out = result.out.replace(
        f'"subject": "{report["steps"][0]["subject"]}"', '"subject": ""', 1
    )
    assert not issue(programs, result, "import-order:early+late")[1]


def test_a_package_that_a_library_does_not_declare_is_pinned(programs, library):
    library("rounder", "round_up")
    with (programs.folder / "site-packages" / "rounder.py").open("a") as source:
        source.write("\nimport undeclared")
    for name in ("rounder", "undeclared", "unrelated"):
        info = f"site-packages/{name}-1.0.dist-info"
        programs.write(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0", f"{info}/METADATA")
        programs.write(f"{name}.py,,", f"{info}/RECORD")
    programs.write("", "site-packages/undeclared.py")
    programs.write("", "site-packages/unrelated.py")
    result = run(programs, programs.write("import unrelated, rounder"))
    assert result.report["steps"][0]["pins"] == ["rounder==1.0", "undeclared==1.0"]


def test_steps_are_started_under_the_limits_of_the_command(programs, clash):
    python = environment("python3.11") / "bin" / "python"
    source = """
        import early, late, resource
        if resource.getrlimit(resource.RLIMIT_NOFILE)[0] == 1234:
            late.native.use()
    """
    result = run(programs, "--verify", "prlimit", "--nofile=1234", python, programs.write(source))
    text, steps = issue(programs, result, "import-order:early+late")
    assert "late.native.use()" in steps and "\nprlimit --nofile=1234 python steps.py" in text


@pytest.mark.parametrize(
    ("command", "wrapper"),
    [
        ("/usr/bin/taskset -c 0-3,8 .venv/bin/python3.11 app.py", "taskset -c 0-3,8"),
        ("numactl --membind=0 python -m app", "numactl --membind=0"),
        ("setpriv --reuid=alice python app.py", ""),
        ("setpriv --reuid=4711023 python app.py", ""),
        ("setpriv --groups 4711023 python app.py", ""),
        ("setpriv --reuid=65534 python app.py", "setpriv --reuid=65534"),
        ("taskset -c 1 ./start.sh python", ""),
        ("taskset -c 1", ""),
        ("ssh 10 python app.py", ""),
        ("python app.py", ""),
    ],
)
def test_only_a_wrapper_that_sets_limits_by_number_is_kept(command, wrapper):
    assert public_wrapper(command.split()) == wrapper.split()


def test_an_unknown_id_is_refused_with_those_that_there_are(programs, library):
    library("rounder", "round_up")
    saved = programs.write(run(programs, programs.write("import rounder")).out, "saved.json")
    result = doctor("report", saved, "--only", "affinity:tvm")
    assert result.code == 2 and "float-mode:rounder" in result.err


@pytest.mark.slow
@pytest.mark.timed
def test_the_founding_scan_gives_steps_a_project_and_decoding(programs):
    result = doctor("scan", "tvm", "cv2", "--python", environment("demo"), "--format", "json")
    text, steps = issue(programs, result, "affinity:tvm")
    assert len(steps.splitlines()) <= 15 and "github.com/apache/tvm" in text
    assert "pip install apache-tvm==" in text
    shown = doctor("report", programs.folder / "saved.json").out
    assert re.search(r"cv2.VideoCapture.* TVM +[\d.]+ ms +[\d.]+ ms", shown)
    assert re.search(r"cv2.imdecode JPEG +TVM +[\d.]+ ms +[\d.]+ ms", shown)

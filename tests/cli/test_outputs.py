"""No output replaces an input, a file of the user's, or an edit."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from fixtures.saved_reports import old_report, written
from support import ROOT, doctor

from interferencedoctor.cli import arguments
from interferencedoctor.cli.commands import COMMANDS
from interferencedoctor.errors import UsageError

# Written by the last release that wrote no checksums. They are never made again.
EARLIER = Path(__file__).with_name("earlier")
REPORTS = ["r.json", "r.md", "r.html", "r.xml"]
SCRIPT, REQUIREMENTS = (
    "scripts/repro_float_mode_flusher.py",
    "scripts/repro_float_mode_flusher.requirements.txt",
)
EVERY_OUTPUT = [*(f"--output={name}" for name in REPORTS), "--fixes", ".env", "--repro", "scripts"]
EVERY_FILE = [*REPORTS, ".env", SCRIPT, REQUIREMENTS]


@pytest.fixture(autouse=True)
def source():
    shutil.copy(EARLIER / "r.json", "source.json")


def command(*words):
    """Run a command in this process, which is far quicker. A refusal (exit 2) raises."""
    options = arguments.parse(list(map(str, words)))
    return COMMANDS[options.command](options)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(words, reason):
    before = contents()
    with pytest.raises(UsageError, match=reason):
        command(*words)
    assert contents() == before


def add_line(name):
    with open(name, "a") as file:
        file.write("MINE=1\n")


@pytest.mark.parametrize(
    "line",
    [
        "read-profile t.json -o t.json",
        "read-profile t.json -o ./sub/../t.json",
        "read-profile t.json -o symbolic.json",
        "read-profile t.json -o hard.json",
        "read-profile symbolic.json -o t.json",
        "report source.json -o source.json",
        "report source.json --fixes source.json --fixes-format shell",
        "report source.json --baseline t.json -o t.json",
        "compare source.json t.json -o source.json",
        "compare source.json sub -o sub/node-1.json",
        "fleet --folder sub -o sub/node-1.json",
        "fleet --probe app.py -o app.json",
        "scan --probe app.py --fixes app.py",
        "scan --video t.json -o t.json",
        "scan --image t.json -o t.json",
        "run --fixes app.py app.py",
        "run --fixes app.py -m app",
        "tune --fixes app.py gunicorn app:application",
        "run -o t.json app.py t.json",
        "run -o t.json app.py --config=t.json",
        "run -o new.json app.py --save new.json",
        "run -o t.json sh -c cat<t.json",
        "run -o t.json --check=diff\tt.json\tx app.py",
        "run --repro sub sub/repro_spin_numpy.py",
        "bisect --good good.txt --bad t.json -o t.json app.py",
        "bisect --good good.txt --bad t.json --fixes good.txt app.py",
        "bisect --good good.txt --bad t.json --fixes base.txt app.py",
    ],
)
def test_no_output_replaces_an_input_even_by_force(line):
    Path("sub").mkdir()
    for name in ("t.json", "sub/node-1.json"):
        shutil.copy("source.json", name)
    for name in ("app.py", "sub/repro_spin_numpy.py"):
        Path(name).write_text("open('ran', 'w')")
    Path("good.txt").write_text("-r base.txt")
    Path("base.txt").write_text("a==1")
    Path("symbolic.json").symlink_to("t.json")
    Path("app.json").symlink_to("app.py")
    os.link("t.json", "hard.json")
    name, *words = line.split(" ")
    assert_refused([name, "--force", *words], "one of this command's inputs")


@pytest.mark.parametrize(
    "line",
    [
        "-o a.json -o ./a.json",
        "-o a.json -o link.md",
        "-o a.json --fixes a.json --fixes-format shell",
        "-o a.json --repro a.json",
        "--fixes repro_float_mode_flusher.py --repro .",
    ],
)
def test_two_outputs_are_never_one_file(line):
    Path("link.md").symlink_to("a.json")
    assert_refused(["report", "source.json", "--force", *line.split()], "a name of its own")


@pytest.mark.parametrize("name", EVERY_FILE)
def test_a_file_of_the_users_stays_unless_forced(name):
    Path("scripts").mkdir()
    Path(name).write_text("mine")
    assert_refused(["report", "source.json", *EVERY_OUTPUT], "did not write it")
    assert command("report", "source.json", *EVERY_OUTPUT, "--force") == 1
    assert "flusher" in Path(name).read_text()


@pytest.mark.parametrize("name", EVERY_FILE)
@pytest.mark.parametrize(
    "edit", ["a line added", "a word changed", "a word changed and the checksum dropped"]
)
def test_an_edit_stays_unless_forced(name, edit):
    command("report", "source.json", *EVERY_OUTPUT)
    text = Path(name).read_text()
    if edit == "a line added":
        add_line(name)
    elif edit == "a word changed":
        Path(name).write_text(text.replace("flusher", "mine", 1))
    else:
        lines = [
            line for line in text.replace("flusher", "mine", 1).splitlines() if "sha256" not in line
        ]
        Path(name).write_text(
            "\n".join(lines).replace("</testsuites>", "<!-- mine --></testsuites>").strip() + "\n"
        )
    assert_refused(["report", "source.json", *EVERY_OUTPUT], "edited")
    command("report", "source.json", *EVERY_OUTPUT, "--force")
    assert Path(name).read_text() == text


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_our_own_files_are_replaced_whatever_their_line_endings(ending):
    command("report", "source.json", *EVERY_OUTPUT)
    for path in map(Path, EVERY_FILE):
        path.write_bytes(path.read_bytes().replace(b"\n", ending))
    Path("source.json").write_text(
        Path("source.json").read_text().replace('"1.0"', '"7.7"').replace("FTZ", "V7")
    )
    assert command("report", "source.json", *EVERY_OUTPUT) == 1
    assert [name for name in EVERY_FILE if "FLUSHER_V7" not in Path(name).read_text()] == [
        REQUIREMENTS
    ]
    assert "flusher==7.7" in Path(REQUIREMENTS).read_text()


def test_a_comparison_is_guarded_as_a_report_is():
    words = ["compare", "source.json", "source.json", "-o", "c.json", "-o", "c.md"]
    assert (command(*words), command(*words)) == (0, 0)
    add_line("c.md")
    assert_refused(words, "edited")
    assert command(*words, "--force") == 0


def test_empty_files_streams_and_what_was_redirected_are_written_to():
    Path("empty.json").touch()
    Path("r.md").write_text(doctor("report", "source.json", "--format", "markdown").out)
    Path("log").write_text("earlier lines\n")
    words = ["-o", "empty.json", "-o", "r.md", "--fixes", "/dev/stdout", "--fixes-format", "shell"]
    assert (
        doctor("report", "source.json", *words, prefix=["sh", "-c", '"$@" >> log', "sh"]).code == 1
    )
    assert json.loads(Path("empty.json").read_text())["verdict"] == "found"
    assert (
        Path("log").read_text().startswith("earlier lines")
        and "export FLUSHER_FTZ=0" in Path("log").read_text()
    )


@pytest.mark.parametrize("name", [*REPORTS, "c.json", "c.md"])
def test_a_report_of_an_earlier_release_is_replaced_unless_it_was_added_to(name):
    shutil.copy(EARLIER / name, name)
    add_line(name)
    assert_refused(["report", "source.json", "-o", name], "edited")
    shutil.copy(EARLIER / name, name)
    assert command("report", "source.json", "-o", name) == 1
    assert "sha256" in Path(name).read_text()


def test_a_note_in_the_json_of_an_earlier_release_stays():
    Path("r.json").write_text(
        Path("source.json").read_text().replace("{\n", '{\n  "note": "mine",\n', 1)
    )
    assert_refused(["report", "source.json", "-o", "r.json"], "edited")


def test_fixes_and_scripts_with_no_checksum_are_replaced_if_a_kept_report_gives_just_them():
    Path("cache/interference-doctor").mkdir(parents=True)
    shutil.copy("source.json", "cache/interference-doctor/report-1.json")
    command("report", "--repro", "scripts")
    for path in map(Path, (SCRIPT, REQUIREMENTS)):
        path.write_text(re.sub(r" *# interference-doctor:sha256:.*", "", path.read_text()).lstrip())
    Path("later.json").write_text(Path("source.json").read_text().replace("FTZ", "DAZ"))
    words = ["report", "later.json", "--fixes", "fixes.sh", "--repro", "scripts"]
    shutil.copy(EARLIER / "fixes.sh", "fixes.sh")
    add_line("fixes.sh")
    assert_refused(words, "fixes.sh exists")
    shutil.copy(EARLIER / "fixes.sh", "fixes.sh")
    assert command(*words) == 1
    assert all("FLUSHER_DAZ" in Path(name).read_text() for name in ("fixes.sh", SCRIPT))


def test_a_run_with_no_fix_leaves_the_earlier_cure():
    command("report", "source.json", "--fixes", "fixes.sh")
    cure = Path("fixes.sh").read_text()
    clear = written(old_report("9c8ebe0/run-clear"))
    result = doctor("report", clear, "--fixes", "fixes.sh", "--force")
    assert (result.code, Path("fixes.sh").read_text()) == (0, cure)
    assert "Left fixes.sh as it is: there is no verified fix to carry." in result.err


def test_the_baseline_of_the_settings_can_be_recorded_anew():
    Path("pyproject.toml").write_text('[tool.interference-doctor]\nbaseline = "baseline.json"')
    command("report", "source.json", "-o", "baseline.json")
    assert (
        command("report", ROOT / "tests/report/version-1/a853137/run.json", "-o", "baseline.json")
        == 1
    )
    assert command("report", ROOT / "tests/report/version-1/a853137/run.json") == 0
    assert_refused(
        ["report", "source.json", "--force", "--fixes=baseline.json", "--fixes-format=shell"],
        "inputs",
    )


@pytest.mark.parametrize(
    "option", [("-o", "README.md"), ("--fixes", ".env"), ("--repro", "scripts")]
)
def test_the_refusal_comes_before_the_program_runs(option):
    command("report", "source.json", *EVERY_OUTPUT)
    for name in ("README.md", ".env", SCRIPT):
        add_line(name)
    result = doctor("run", *option, "--python", sys.executable, "-c", "print('ran')")
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert "--force" in result.err


def test_what_is_written_during_the_measuring_stays_and_the_report_is_not_lost():
    command("report", "source.json", "-o", "edited.md")
    Path("app.py").write_text(
        "open('new.json', 'w').write('mine')\nopen('edited.md', 'a').write('mine')"
    )
    result = doctor(
        "run",
        "-o",
        "new.json",
        "-o",
        "edited.md",
        "-o",
        "r.xml",
        "--python",
        sys.executable,
        "app.py",
    )
    assert (
        result.code == 2
        and "new.json exists" in result.err
        and "edited.md was edited" in result.err
    )
    assert Path("new.json").read_text() == "mine" and Path("edited.md").read_text().endswith("mine")
    assert "app.py" in result.out and "<testsuite" in Path("r.xml").read_text()

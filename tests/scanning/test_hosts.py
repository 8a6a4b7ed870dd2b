"""Hosts as they really are: each gives a right report or a clear refusal."""

import contextlib
import fcntl
import os
import pty
import re
import shutil
import struct
import subprocess
import sys
import termios
from concurrent.futures import ThreadPoolExecutor

import pytest
from fixtures.build import build
from fixtures.scans import assert_refused, examined, faults, scan, scan_fixtures, two_cpus
from support import DOCTOR, doctor, environment, missing

from tools.environments import PYTHONS

# A fault that needs no timing, so that the right answer is the same under any load.
FAULT, FOUND = "flusher metronome", (1, ["float-mode:flusher"])


def unshare(*options):
    if not shutil.which("unshare") or subprocess.run(["unshare", *options, "true"]).returncode:
        missing("a user namespace")
    return ["unshare", *options]


def ordinary_user():
    """Root without its powers: it still owns the checkout, but permissions bind it."""
    return unshare("--map-user=1000", "--map-group=1000") if os.geteuid() == 0 else []


def on_full_disk(folder):
    """Mounts a small disk there, for one command only, and fills it."""
    fill = (
        'mount -t tmpfs -o size=64k none "$0" && '
        '{ cat /dev/zero > "$0/filler" 2>/dev/null; exec "$@"; }'
    )
    return [*unshare("--map-root-user", "--mount"), "sh", "-c", fill, folder]


def command(fixtures, *arguments):
    return [
        DOCTOR,
        "scan",
        "--python",
        sys.executable,
        *fixtures.arguments(*FAULT.split()),
        *arguments,
    ]


def on_terminal(fixtures, columns, **env):
    """All that a quick scan writes to a terminal."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    inherited = {
        name: value for name, value in os.environ.items() if name not in ("COLUMNS", "NO_COLOR")
    }
    variables = inherited | fixtures.env | {"TERM": "xterm-256color"} | env
    process = subprocess.Popen(
        command(fixtures, "--quick"), stdin=theirs, stdout=theirs, stderr=theirs, env=variables
    )
    os.close(theirs)
    written = b""
    with contextlib.suppress(OSError):  # how Linux says that the other end has closed
        while chunk := os.read(ours, 65536):
            written += chunk
    os.close(ours)
    assert process.wait() == 1, written
    return written


def test_an_ordinary_user_with_a_read_only_home_and_working_folder(faulty, tmp_path):
    tmp_path.chmod(0o555)
    options = {
        "env": {"HOME": tmp_path, "XDG_CACHE_HOME": ""},
        "cwd": tmp_path,
        "prefix": ordinary_user(),
    }
    result = scan_fixtures(faulty, FAULT, **options)
    assert (result.code, result.errors) == FOUND
    assert_refused(
        scan_fixtures(faulty, FAULT, "--output", "r.json", **options), "r.json", "Permission denied"
    )
    assert not list(tmp_path.iterdir())


def test_no_compiler_or_any_other_program():
    result = scan(
        "cv2", "numpy", "libgomp", "--quick", python=environment("demo"), env={"PATH": "/absent"}
    )
    assert (examined(result), result.report["failures"]) == ({"cv2", "numpy", "libgomp"}, [])


def test_a_full_disk(faulty, tmp_path):
    options = {
        "env": {"TMPDIR": tmp_path, "XDG_CACHE_HOME": tmp_path},
        "prefix": on_full_disk(tmp_path),
    }
    result = scan_fixtures(faulty, FAULT, **options)
    assert (result.code, result.errors) == FOUND
    assert_refused(
        scan_fixtures(faulty, FAULT, "--output", tmp_path / "r.json", **options), "No space left"
    )


@pytest.mark.parametrize("closed", ["stdout", "stderr"])
def test_a_pipe_closed_early(faulty, closed):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        command(faulty, "--quick"), env=os.environ | faulty.env, text=True, **pipes
    ) as process:
        getattr(process, closed).close()
        other = (process.stderr if closed == "stdout" else process.stdout).read()
    assert process.returncode == 1
    assert "flusher" in other
    assert "BrokenPipe" not in other


def test_no_color(faulty):
    colour = re.compile(rb"\x1b\[(\d+;)*[349]\d(;\d+)*m")
    assert colour.search(on_terminal(faulty, 100))
    assert not colour.search(on_terminal(faulty, 100, NO_COLOR="1"))


def test_a_terminal_of_60_columns(faulty):
    """Paths and code are left whole, so that they can be copied.

    The terminal itself wraps the progress lines.
    """
    text = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", on_terminal(faulty, 60).decode())
    prose = [
        line.rstrip()
        for line in re.split("[\r\n]", text)
        if not re.search("[/(`=]|^Found error:", line)
    ]
    assert "flusher" in text
    assert [line for line in prose if len(line) > 60] == []


def test_a_terminal_without_utf8(faulty):
    written = on_terminal(faulty, 80, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert written.isascii()
    assert b"flusher" in written


def test_paths_with_spaces_and_accents(tmp_path):
    folder = tmp_path / "mes données à l'essai"
    fixtures = build(folder)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "l'été"], check=True)
    options = {"python": folder / "l'été", "cwd": folder, "env": {"TMPDIR": folder}}
    result = scan_fixtures(fixtures, FAULT, "--output", "résumé final.json", **options)
    assert (result.code, result.errors) == FOUND
    assert "flusher" in doctor("report", folder / "résumé final.json").out


def test_a_working_folder_with_its_own_cv2_and_probes(tmp_path):
    (tmp_path / "probes").mkdir()
    for name in ("cv2.py", "numpy.py", "json.py", "probes/__init__.py", "probes/worker.py"):
        (tmp_path / name).write_text("raise SystemExit('the working folder was imported')")
    result = scan("cv2", "numpy", "--quick", python=environment("demo"), cwd=tmp_path)
    assert (examined(result), result.report["failures"]) == ({"cv2", "numpy"}, [])
    assert all(
        "site-packages" in library["path"] for library in result.report["environment"]["libraries"]
    )


def test_conda_with_numpy_on_mkl():
    result = scan("--quick", python=environment("conda"))
    libraries = {library["name"]: library for library in result.report["environment"]["libraries"]}
    assert (result.errors, result.report["failures"]) == ([], [])
    assert libraries["mkl"]["package"] == "mkl"
    assert "mkl" in " ".join(libraries["numpy"]["blas"])


@pytest.mark.slow
@pytest.mark.timed
@two_cpus
@pytest.mark.parametrize("version", PYTHONS)
def test_every_examined_python(faulty, version):
    result = scan_fixtures(faulty, "loadpin victim", python=environment(f"python{version}"))
    assert result.report["environment"]["version"].startswith(version + ".")
    assert (result.finding("affinity:loadpin")["severity"], result.report["failures"]) == (
        "error",
        [],
    )


@pytest.mark.timed
@two_cpus
def test_two_scans_at_once(faulty, healthy):
    with ThreadPoolExecutor(2) as pool:
        ill, well = pool.map(
            lambda fixtures: scan_fixtures(fixtures, "loadpin victim"), (faulty, healthy)
        )
    assert faults(ill) == ["affinity:loadpin"]
    assert ill.code in (1, 3)
    assert well.code in (0, 3)
    assert doctor("report", "--format", "json").report["seed"] in (
        ill.report["seed"],
        well.report["seed"],
    )

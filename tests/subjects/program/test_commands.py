"""Programs as people start them.

The fault is a fixture's pin; tests/cases has the founding one in the same forms.
"""

import json
import subprocess

import pytest
from support import DOCTOR, doctor, environment

pytestmark = pytest.mark.timed

APPLICATION = """
import time
import bully, meek
def main():
    bully.native.pin()
    end = time.monotonic() + 0.4
    while time.monotonic() < end:
        meek.native.work()
"""
STUB = (
    "#!{python}\nimport sys\nfrom {package}.cli import main\n"
    "if __name__ == '__main__':\n    sys.exit(main())\n"
)
INSTALLED = "site-packages/shop/cli.py"


@pytest.fixture
def shop(programs, library):
    """An installed application with a console script, and other ways to start it."""
    library("bully"), library("meek")
    python = environment("ml") / "bin" / "python"
    programs.write(APPLICATION, INSTALLED)
    programs.write("", "site-packages/shop/__init__.py")
    programs.write("from .cli import main\nmain()", "site-packages/shop/__main__.py")
    programs.write(STUB.format(python=python, package="shop"), "bin/shop").chmod(0o755)
    programs.write("#!/bin/sh\ncd /\nshop\necho done", "start.sh").chmod(0o755)
    programs.write("serve:\n\tpython -m shop", "Makefile")
    programs.write(APPLICATION.replace("def main", "def test_main"), "test_shop.py")
    paths = f"{programs.folder / 'site-packages'}:{programs.folder}"
    return {"PYTHONPATH": paths, "PATH": f"{programs.folder / 'bin'}:/usr/bin:/bin"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "words, file",
    [
        (["shop"], INSTALLED),
        (["--", "bin/shop"], INSTALLED),
        (["-m", "shop"], INSTALLED),
        (["./start.sh"], INSTALLED),
        (["make", "serve"], INSTALLED),
        (["--own", "shop", "--", "python", "-c", "from shop.cli import main; main()"], INSTALLED),
        (["--", "python", "-c", APPLICATION.lstrip() + "main()"], "<command>"),
        (["pytest", "-q"], "test_shop.py"),
        (["pytest", "-q", "--cov=."], "test_shop.py"),
        (["coverage", "run", "-m", "shop"], INSTALLED),
        (["torchrun", "--standalone", "-m", "shop"], INSTALLED),
    ],
)
def test_a_pin_is_found_at_its_line(programs, shop, two_cpus, words, file):
    result = programs.run(*words, python="ml", env=shop, prefix=two_cpus)
    finding = result.finding("affinity:bully")
    assert (result.code, finding["severity"], finding["victims"]) == (1, "error", ["meek"])
    assert (finding["location"]["file"].endswith(file), finding["location"]["line"]) == (True, 4)


def notebook(programs, *cells):
    listed = [{"cell_type": "markdown", "source": ["# Title"]}]
    listed += [
        {"cell_type": "code", "source": cell.splitlines(True), "outputs": []} for cell in cells
    ]
    return programs.write(json.dumps({"nbformat": 4, "cells": listed}), "work.ipynb")


@pytest.mark.slow
@pytest.mark.parametrize("start, line", [("", 1), ("\n\n", 3), ("%%time\n", 2), ("%env A=1\n", 2)])
def test_a_notebook_has_cells_and_lines(programs, shop, two_cpus, start, line):
    loop = (
        "end = time.monotonic() + 0.4\nwhile time.monotonic() < end:\n    meek.native.work()\n"
        "print('its output')"
    )
    path = notebook(
        programs, "import time\nimport bully, meek", "", f"{start}bully.native.pin()", loop
    )
    written = path.read_bytes()
    result = programs.run(path, python="ml", prefix=two_cpus)
    finding = result.finding("affinity:bully")
    assert finding["location"] == {"file": "work.ipynb", "cell": 4, "line": line}
    assert finding["measurements"][0]["location"] == {"file": "work.ipynb", "cell": 5, "line": 3}
    assert ("its output" in result.err, path.read_bytes()) == (True, written)


@pytest.mark.slow
@pytest.mark.parametrize(
    "cell, said", [("1 / 0", "Cell 2 raised ZeroDiv"), ("import os; os._exit(1)", "Cell 2 ended")]
)
def test_a_notebook_that_fails_is_no_pass(programs, cell, said):
    result = programs.run(notebook(programs, cell, "print('reached')"), python="ml")
    assert (result.code, said in result.err, "reached" in result.err) == (3, True, False)


@pytest.mark.parametrize(
    "text, python, said",
    [
        ("{", "ml", "not a notebook"),
        ('{"cells": []}', "ml", "no cell"),
        (None, "python3.11", "no ipykernel"),
    ],
)
def test_a_notebook_that_cannot_run_is_one_line(programs, text, python, said):
    result = programs.run(
        programs.write(text, "work.ipynb") if text else notebook(programs, "1"), python=python
    )
    assert (result.code, result.err.count("\n"), said in result.err) == (2, 1, True)


def test_a_command_that_starts_no_python_says_so():
    result = doctor("run", "--", "echo", "hello")
    assert (result.code, "started no Python" in " ".join(result.out.split())) == (3, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "wrapper",
    [
        "#!/bin/sh\nPYTHONPATH=site-packages:. python -m shop",
        "#!/bin/sh\nexport PYTHONPATH=site-packages:.\nexec shop",
        "#!/bin/bash\nset -eu\nexport PATH=$PWD/bin PYTHONPATH=site-packages:.\nshop",
    ],
)
def test_a_wrapper_may_replace_pythonpath(programs, shop, two_cpus, wrapper):
    result = programs.run(
        programs.write(wrapper, "start.sh"), python="ml", env=shop, prefix=two_cpus
    )
    assert result.finding("affinity:bully")["location"]["line"] == 4


def test_a_python_that_the_observer_cannot_enter_is_no_pass(programs):
    script = programs.write("env -u PYTHONPATH python -c 'sum(range(60_000_000))'", "start.sh")
    result = programs.run(script, python="python3.11")
    assert (result.code, "PYTHONPATH=src:$PYTHONPATH" in result.report["skipped"][0]["reason"]) == (
        3,
        True,
    )


def test_what_a_wrapper_sets_is_the_users_choice(programs, two_cpus):
    cpu = two_cpus[-1].split(",")[0]
    script = programs.write(
        f"export OMP_NUM_THREADS=3\nsleep 0.3\nexec taskset -c {cpu} python -c 'print()'",
        "start.sh",
    )
    report = programs.run(script, python="python3.11", prefix=two_cpus).report
    assert (report["verdict"], report["findings"], report["host"]["mask"]) == ("clear", [], cpu)
    assert (report["environment"]["variables"]["OMP_NUM_THREADS"], report["program"]["sets"]) == (
        "3",
        ["OMP_NUM_THREADS"],
    )


SERVER = """
import socket, time
time.sleep(0.5)
with socket.socket(socket.AF_UNIX) as server:
    server.bind("socket")
    server.listen()
    try:
        while True:
            server.accept()[0].close()
    finally:
        print("closed politely")
"""
CLIENT = (
    "python -c \"import socket; socket.socket(socket.AF_UNIX).connect('socket'); print('asked')\""
)


def test_a_client_runs_once_the_server_is_up(programs):
    result = programs.run("--load", CLIENT, programs.write(SERVER), python="python3.11")
    assert (result.code, result.err.splitlines()[2:]) == (0, ["asked", "closed politely"])


@pytest.mark.parametrize(
    "server, client, said",
    [(SERVER, "exit 4", "exited with code 4"), ("", "true", "before the client")],
)
def test_a_client_that_fails_or_never_runs_is_no_pass(programs, server, client, said):
    result = programs.run("--load", client, programs.write(server), python="python3.11")
    assert (result.code, said in result.report["skipped"][0]["reason"]) == (3, True)


def test_a_healthy_program_gets_a_few_lines_and_details_on_request(programs):
    script = programs.write(
        "import numpy\nfor _ in range(20):\n    numpy.sort(numpy.random.rand(500000))"
    )
    command = [DOCTOR, "run", "--python", environment("demo")]
    brief, full = (
        subprocess.check_output([*command, *more, script], text=True)
        for more in ([], ["--details"])
    )
    assert len(brief.splitlines()) <= 10
    assert all(
        title in full and title not in brief
        for title in ("Timeline", "Costliest lines", "Environment")
    )


@pytest.mark.slow
def test_a_variable_that_pytest_sets_is_no_librarys(programs):
    source = (
        "def test_it():\n    import tvm\n    tvm.runtime.num_threads()\n\n"
        "def test_again():\n    test_it()\n"
    )
    report = programs.run(
        "pytest", "-qs", programs.write(source, "test_app.py"), python="ml"
    ).report
    assert "tvm" not in [
        change["owner"]
        for change in report["changes"]
        if change["subject"] == "PYTEST_CURRENT_TEST"
    ]
    assert "tvm" in [change["owner"] for change in report["changes"]]

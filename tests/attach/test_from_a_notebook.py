"""The process to examine is the one that starts the doctor."""

import json
import subprocess
import sys

import pytest
from support import DOCTOR, doctor

PINNED = """
import os, subprocess, threading, time, msgspec
threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
room = os.sched_getaffinity(0)
def pin():
    os.sched_setaffinity(0, [min(room)])
"""


def output(prefix, source):
    """What a REPL prints that is fed this source."""
    done = subprocess.run(
        [*prefix, sys.executable],
        input=PINNED + source,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_check_sees_a_pin_for_as_long_as_it_lasts_and_changes_nothing(two_cpus):
    source = """
import interferencedoctor
pin()
before = dict(os.environ), threading.active_count(), os.sched_getaffinity(0)
report = interferencedoctor.check(duration=0.3)
assert before == (dict(os.environ), threading.active_count(), os.sched_getaffinity(0))
assert isinstance(report, interferencedoctor.Report) and len(report.watch.processes) == 1
assert "pins the calling thread" in report._repr_html_() and "<html" not in report._repr_html_()
print(repr(report))
exec(report.findings[0].advice[0].split("`")[1])
assert interferencedoctor.check(duration=0.3).findings == []
"""
    assert output(two_cpus, source).startswith("Warning: A library pins the calling thread")


def test_a_scan_from_a_pinned_process_names_that_pin_and_has_every_cpu(two_cpus):
    words = [DOCTOR, "scan", "--quick", "--format=json", f"--python={sys.prefix}", "hashlib"]
    report = json.loads(output(two_cpus, f"pin(); subprocess.run({words})"))
    (finding,) = report["findings"]
    assert (finding["mechanism"], finding["severity"]) == ("affinity", "warning")
    assert report["host"]["mask"] == report["pinned_caller"]["room"]


def test_a_mask_that_was_given_is_left_as_it_is(two_cpus):
    cpu = two_cpus[-1].split(",")[0]
    words = ["scan", "--quick", "--format=json", f"--python={sys.prefix}", "hashlib"]
    report = doctor(*words, prefix=["taskset", "-c", cpu]).report
    assert (report["host"]["mask"], report["pinned_caller"]) == (cpu, None)


@pytest.mark.slow
def test_attach_from_a_cell_of_a_real_kernel(programs, two_cpus):
    cells = [
        "import os, cv2, tvm\ntvm.runtime.num_threads()",
        f"!{DOCTOR} attach {{os.getpid()}} --duration 1 -o kernel.json",
    ]
    empty = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    notebook = {"nbformat": 4, "nbformat_minor": 4, "metadata": {}}
    notebook["cells"] = [empty | {"source": source} for source in cells]
    programs.run(
        programs.write(json.dumps(notebook), "cells.ipynb"), python="apps", prefix=two_cpus
    )
    report = json.loads((programs.folder / "kernel.json").read_text())
    finding = report["findings"][0]
    assert (finding["mechanism"], finding["severity"]) == ("affinity", "warning")
    assert finding["fixes"][0]["env"] == {"TVM_BIND_THREADS": "0"}
    assert not any("interference-doctor" in thread["name"] for thread in report["threads"])

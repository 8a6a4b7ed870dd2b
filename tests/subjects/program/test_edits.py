"""Trials that see an edited copy of the user's source: arguments, forks and a long job's loop."""

import pytest
from fixtures.scans import assert_refused
from support import doctor, environment

from interferencedoctor.interventions import ChangeNumber, RepeatAfterFork
from interferencedoctor.interventions.set_argument import with_arguments
from interferencedoctor.interventions.source import with_call_before
from interferencedoctor.interventions.variants import setup_of
from interferencedoctor.model.base import Location
from interferencedoctor.subjects.program.edits import edited_files

FIRST, SECOND = Location("program.py", 1), Location("program.py", 2)


def rewritten(intervention, source):
    return setup_of((intervention,)).edits[0].rewrite(source)


@pytest.mark.parametrize(
    "name, source",
    [
        ("n_threads", "model = Model(size=8, n_threads=8)"),
        ("nthread", "options = {'nthread': 8, 'depth': 8}"),
        ("set_num_threads", "torch.set_num_threads(8)  # of 8"),
        ("-threads", 'run(["encode", "-threads", "8", "-b", "8"])'),
    ],
)
def test_only_the_argument_changes(name, source):
    changed = rewritten(ChangeNumber(line=FIRST, argument=name, old=8, new=2), source)
    assert changed.count("8") == 1 and changed.replace("2", "8") == source


@pytest.mark.parametrize(
    "source, counted",
    [
        ("pass\nname = 'é'; work()", "pass\ntick(); name = 'é'; work()"),
        ("pass\nfor é in rows: work()", "pass\nfor é in rows: tick(); work()"),
        ("pass\nwith lock:\n\twork(\n1)", "pass\nwith lock:\n\ttick(); work(\n1)"),
    ],
)
def test_a_count_moves_no_line(source, counted):
    assert with_call_before(source, 2, "tick()") == counted


@pytest.mark.parametrize("source", ["pass\nif ready():\n  work()", "work(\n1)", "pass\nprint 'a'"])
def test_a_line_that_cannot_be_counted_is_refused(source):
    with pytest.raises(ValueError):
        with_call_before(source, 2, "tick()")


def test_a_local_name_is_not_made_again_after_a_fork():
    with pytest.raises(ValueError, match="global name"):
        rewritten(RepeatAfterFork(line=SECOND), "def main():\n    model = load()")


@pytest.mark.parametrize(
    "content",
    [
        "name = 'é'\r\nwork()\r\n".encode("utf-8-sig"),
        "name = 'é'  # before its coding\nwork()".encode(),
        "# coding: latin-1\nname = 'é'\n".encode("latin-1"),
    ],
)
def test_an_edited_file_keeps_its_text_however_it_was_saved(tmp_path, content):
    path = tmp_path / "program.py"
    path.write_bytes(content)
    files = edited_files([(str(path), lambda source: with_call_before(source, 2, "seen = 1"))])
    names = {"work": int}
    exec(files[str(path)], names)
    assert (names["name"], names["seen"], path.read_bytes()) == ("é", 1, content)


def test_options_and_marks_get_their_values():
    command = ["serve", "--threads", "8", "--io-threads=8", "-w{WORKERS}", "{OTHER}"]
    values = {"--threads": "2", "--io-threads": "1", "WORKERS": "3"}
    expected = ["serve", "--threads", "2", "--io-threads=1", "-w3", "{OTHER}"]
    assert with_arguments(command, values) == expected


STEPS = """
    import numpy
    def step(n_threads, thread_id=99):
        numpy.sort(numpy.random.rand(50_000 * n_threads))
    {loop}:
        step(n_threads=40)  # n_threads=50 was worse
"""


@pytest.mark.slow
@pytest.mark.timed
@pytest.mark.parametrize(
    "loop, options", [("for _ in range(15)", []), ("while True", ["--duration", "2.5"])]
)
def test_an_argument_is_tried_in_a_copy(programs, two_cpus, loop, options):
    script = programs.write(STEPS.format(loop=loop))
    source = script.read_text()
    result = programs.run("--verify", *options, script, prefix=two_cpus)
    (argument,) = result.report["program"]["thread_arguments"]
    assert (argument["name"], argument["location"]["line"]) == ("n_threads", 5)
    assert result.finding("oversubscription:n_threads")["fixes"][0]["status"] == "verified"
    assert script.read_text() == source


@pytest.mark.slow
def test_the_real_file_is_not_edited_even_in_place(programs, two_cpus):
    script = programs.write(STEPS.format(loop="for _ in range(12)"))
    source = script.read_text()
    result = programs.run("--verify", "--in-place", script, prefix=two_cpus)
    (fix,) = result.finding("oversubscription:n_threads")["fixes"]
    assert fix["status"] == "inconclusive" and "no copy of that file" in fix["result"]
    assert script.read_text() == source


@pytest.mark.parametrize(
    "options, words",
    [
        (["--vary", "WORKERS"], "NAME=A,B,C"),
        (["--vary", "WORKERS=1,"], "NAME=A,B,C"),
        (["--vary", "A=1", "--vary", "A=2"], "one --vary"),
        (["--objective", "cpu", "--duration", "1", "--metric", "x"], "unequal work"),
    ],
)
def test_bad_options_of_tune(options, words):
    assert_refused(doctor("tune", *options, "program.py"), words)


@pytest.mark.slow
@pytest.mark.timed
def test_tune_varies_a_mark_and_a_variable_for_the_least_memory(programs):
    source = """
        import os, sys, time
        held = b"x" * (int(sys.argv[1]) + int(os.environ.get("CACHE_MB", 60)) << 20)
        time.sleep(0.3)
    """
    options = ["--objective", "memory", "--vary", "MB=100,10", "--vary", "CACHE_MB=5,200"]
    options += ["--python", environment("python3.11"), "-o", programs.folder / "report.json"]
    result = doctor("tune", *options, programs.write(source), "{MB}")
    assert "By hand: MB=10." in result.out and "export CACHE_MB=5" in result.out
    assert "less memory" in result.out and "side by side" in result.out
    assert "judged again" not in doctor("report", programs.folder / "report.json").err

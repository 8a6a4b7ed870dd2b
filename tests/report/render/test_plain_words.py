"""What a reader meets first, where a fix goes, and what is left out."""

import re

from fixtures import constructed
from fixtures.constructed import finding, rendered, report, shown

from interferencedoctor.model.base import Interval, Location
from interferencedoctor.model.costs import Program
from interferencedoctor.model.findings import Cure, ExplainedFailure, Fix, Runs
from interferencedoctor.model.observations import Thread
from interferencedoctor.model.watch import Process, Watch
from interferencedoctor.report.render import issue


def test_the_first_three_lines_are_the_fault_its_cost_and_its_fix():
    text = shown(constructed.scan(), details=False)
    wrong, cost, fix = text.splitlines()[:3]
    assert wrong == "Error: lib0 pins the calling thread to one CPU, and decoder inherits it."
    assert cost == "Cost: decode a frame is 2.0x slower (3.20 ms, not 1.60 ms)."
    assert fix.startswith("Fix (verified): set ") and text.count("export ") == 1


def failing_with(message):
    failure = ExplainedFailure(kind="exception", library="pinner", step="", message=message)
    fault = finding(fails=True, slowdown=None, measurements=[], evidence=[message])
    return report(fault, failures=[failure])


def test_a_message_that_wraps_is_quoted_to_the_end_of_its_sentence():
    failed = failing_with("ImportError: do not load it from\n    its source folder.\nSee the FAQ")
    assert "Effect: ImportError: do not load it from its source folder.\n" in shown(failed)
    assert "from its source folder.\n- **Versions" in rendered(failed, "markdown")


def test_a_quote_that_is_cut_short_says_so():
    text = shown(failing_with("ImportError: " + 50 * "word "))
    assert re.search(r"Effect: ImportError:[\sword]+\.\.\.\n", text)


def test_a_fix_says_in_which_file_and_after_which_line_it_goes():
    fix = Fix(first="save()", then="restore()", after_line=Location("app.py", 15))
    watch = Watch(processes=[Process(pid=1, script="app.py")])
    cure = Cure(fixes=[fix], status="verified", cures=[])
    text = shown(report(finding(fixes=[fix]), command="run", watch=watch, cure=cure))
    assert "in app.py, right after line 15" in text.splitlines()[2]
    assert "# At the top of app.py, above line 1:\nsave()\n" in text
    assert "# In app.py, right after line 15:\nrestore()\n" in text


def test_a_plot_of_runs_has_both_arms_in_its_own_unit():
    runs = Runs(metric="memory", before=[900, 910], after=[140, 150])
    fix = Fix(env={"ARENAS": "2"}, status="verified", runs=runs)
    page = rendered(report(finding(fixes=[fix], measurements=[])), "html")
    figure = re.search("(?s)<figure>.*?</figure>", page)[0]
    assert "905 MB as it is, and 145 MB with the fix" in figure and figure.count("<circle") == 4
    assert "one run" in figure and "call" not in figure and "</b> A dot" in figure


def test_a_matrix_of_one_pair_is_left_out():
    assert "Who slows whom" not in rendered(constructed.scan(), "html")
    assert "Who slows whom" in rendered(constructed.scan(errors=2), "html")


def test_no_stack_after_a_stop_that_was_asked_for_or_of_an_idle_thread():
    program = Program(command=["app.py"], stacks={"process 1": ["loop (app.py:3)"]})
    stopped = report(command="run", program=program, watch=Watch(stopped="duration"))
    assert "loop (app.py:3)" not in shown(stopped, details=False)
    stacks = {"process 1, thread 1": ["work (a.py:1)"], "process 1, thread 2": ["wait (a.py:2)"]}
    threads = [
        Thread(process="1", tid=tid, name="", pool="", mask="0", busy=busy)
        for tid, busy in {1: 0.9, 2: 0}.items()
    ]
    live = report(command="attach", program=Program(command=["a"], stacks=stacks), threads=threads)
    text = shown(live, details=False)
    assert "work (a.py:1)" in text and "wait (a.py:2)" not in text


def test_a_wide_interval_is_in_words():
    assert str(Interval(4.09, 0.17, 98)) == "4.09x (at least 0.17x)"


def test_an_issue_stays_under_80_lines_however_much_there_is_to_say():
    wordy = finding(
        evidence=[f"fact {number}\n" + "line\n" * 50 for number in range(30)],
        stack=[f"frame{number}" for number in range(90)],
        fixes=[Fix(first="step()\n" * 60, status="verified")],
    )
    assert len(issue.render(report(wordy)).splitlines()) < 80

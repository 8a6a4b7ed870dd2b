"""What every format must say, on constructed reports."""

import os
import subprocess

import pytest
from fixtures import constructed
from fixtures.constructed import FORMATS, finding, rendered, report, shown

from interferencedoctor.model.base import Gap
from interferencedoctor.model.findings import Fix
from interferencedoctor.model.host import Host
from interferencedoctor.model.observations import Change
from interferencedoctor.report.render.content import fixes

FOR_PEOPLE = ("terminal", "markdown", "html")


@pytest.mark.parametrize("format", FORMATS)
def test_a_finding_gives_harm_cause_evidence_and_cure(format):
    text = rendered(constructed.run(), format).replace("&gt;", ">")
    for part in (
        *(
            "1.60 ms -> 3.20 ms",
            "2.00x slower (1.90-2.20)",
            "5 pairs",
            "pinner.start()",
            "app.py:8",
            "CPUs allowed 0-1 -> 0",
        ),
        *("wait (pool.c:3)", "other", "Start it later.", "affinity:pinner"),
        *(
            "export PIN_THREADS=0",
            "verified: back to 1.60 ms",
            "1.30x as long",
            "No help",
            "POOL_SIZE=1",
        ),
    ):
        assert part in text
    assert "export POOL_SIZE" not in text


@pytest.mark.parametrize("format", FOR_PEOPLE)
@pytest.mark.parametrize(
    ("make", "parts"),
    [
        (
            constructed.scan,
            ["Verified, for", "float mode", "fork safety", "OpenBLAS", "libgomp.so.1", "1.5 CPUs"],
        ),
        (constructed.run, ["Timeline", "0.50 s", "app.py:14", "frame = decode()", "960 ms"]),
        (
            constructed.attach_128_cpus,
            ["confined", "127%", "(split)", "worker 1 and worker 2", "serve (app.py:3)"],
        ),
        (constructed.profile, ["dear layer", "90%", "3 rows left out", "17 conv ???"]),
    ],
)
def test_each_command_has_its_sections(format, make, parts):
    text = rendered(make(), format)
    assert [part for part in parts if part not in text] == []


def test_functions_are_ranked_per_call():
    text = shown(constructed.profile())
    assert text.index("seldom") < text.index("often")


@pytest.mark.parametrize("format", FORMATS)
def test_quick_never_says_that_timings_are_clear(format):
    text = rendered(report(quick=True), format)
    assert "Nothing was timed" in text
    assert "fit to use" not in text
    assert "fit to use" in rendered(report(), format)


def test_could_not_tell_says_why():
    text = shown(report(verdict="inconclusive", skipped=[Gap("timings", "only one CPU")]))
    assert "Could not tell. Not checked: timings (only one CPU)." in text
    assert "Exit 3" in text


@pytest.mark.parametrize(("fail_on", "code"), [("error", 0), ("warning", 1), ("never", 0)])
def test_the_exit_code_is_explained(fail_on, code):
    assert f"Exit {code}" in shown(report(finding(severity="warning")), fail_on=fail_on)


def test_a_long_timeline_keeps_the_change_that_matters():
    run = constructed.run()
    run.findings = []
    run.changes += [
        Change(kind="runtime", subject="lib.so", step=f"import m{n}", at=n / 1000)
        for n in range(100)
    ]
    text = shown(run)
    assert "CPUs allowed 0-1 -> 0" in text
    assert "... and 21 more" in text


def test_a_deep_stack_keeps_both_ends():
    frames = [
        *(f"0x7f{n:x} (libpool.so)" for n in range(30)),
        *(f"f{n} (lib.py:1)" for n in range(30)),
        "app.py:9",
    ]
    text = shown(report(finding(stack=frames)), details=False)
    for part in ("native code (libpool.so), 30 frames", "... 24 frames ...", "app.py:9"):
        assert part in text


def test_untried_common_advice_is_not_offered_to_paste():
    text = shown(
        report(
            finding(fixes=[Fix(env={"OWN": "0"}), Fix(env={"USUAL": "1"}, usual=True)]),
            command="run",
        )
    )
    assert "export OWN=0" in text
    assert "often advised: USUAL=1" in text
    assert "--verify" in text


def test_a_look_alike_keeps_its_advice_and_a_harmless_change_waits_for_details():
    notes = [
        finding("x", "note", mechanism=name, advice=[f"On {name}."])
        for name in ("warm-up", "environment")
    ]
    text = shown(report(*notes, command="run"), details=False)
    assert "On warm-up." in text and "See 1 note." in text
    assert "On environment." not in text
    assert "On environment." in shown(report(*notes, command="run"))


def test_pasted_variables_reach_the_shell_unchanged():
    value = "a b'$(echo no)`echo no`\"; echo no"
    [code] = fixes.pasteable([Fix(env={"KEPT": value, "GONE": None})], report())
    script = f'{code.text}\nprintf %s "$KEPT${{GONE-}}"'
    done = subprocess.run(
        ["sh", "-c", script], env=os.environ | {"GONE": "1"}, capture_output=True, text=True
    )
    assert done.stdout == value


def test_a_report_from_windows_gets_powershell():
    [code] = fixes.pasteable([Fix(env={"A": "it's"})], report(host=Host(system="Windows 11")))
    assert code.text == "Set-Item 'Env:A' 'it''s'"


def test_joined_code_puts_all_that_runs_first_above_the_rest():
    around = Fix(first="save()", after_step="start()", then="restore()")
    [code] = fixes.pasteable([around, Fix(code="import early")], report())
    assert code.text.splitlines() == [
        "# At the top of your program:",
        "save()",
        "import early",
        "# Right after start():",
        "restore()",
    ]

"""Layout in a terminal, on constructed reports."""

import re

import pytest
from fixtures import constructed
from fixtures.constructed import finding, report, shown
from msgspec.structs import replace

from interferencedoctor.model.base import Gap
from interferencedoctor.model.findings import Cure, Fix
from interferencedoctor.model.scenario import Recipe, Scenario


@pytest.mark.parametrize("width", [60, 80, 120])
@pytest.mark.parametrize(
    "make", [constructed.scan, constructed.run, constructed.attach_128_cpus, constructed.profile]
)
@pytest.mark.parametrize("details", [False, True])
def test_lines_fit_and_are_plain_ascii(make, width, details):
    text = shown(make(), width, details=details)
    assert text.isascii() and text.endswith("\n")
    assert [line for line in text.splitlines() if len(line) > width or line != line.rstrip()] == []


def test_a_narrow_table_loses_no_cell():
    run = constructed.run()
    run.lines = [replace(run.lines[0], source="decode(a_name_too_long_for_its_column)")]
    text = shown(run, 60)
    assert re.search(
        r"app.py:14 +960 ms +100% +300 +3.20 ms\n +decode\(a_name_too_long_for_its_column\)", text
    )


def test_what_is_pasted_is_never_wrapped():
    call = f"configure({', '.join(['argument'] * 20)})"
    command = f"`interference-doctor scan {' '.join(['library'] * 12)}`"
    fix = Fix(env={"PLACES": "0 " * 60}, code=f"if True:\n    {call}")
    cure = Cure(fixes=[fix], status="untested", cures=[])
    text = shown(
        report(finding(fixes=[fix], advice=[f"To settle it, run {command} here"]), cure=cure), 60
    )
    assert text.count(f"export PLACES='{'0 ' * 60}'\n") == 1
    assert f"\nif True:\n    {call}\n" in text
    assert command in text


def test_twenty_findings_are_all_named_in_a_few_screens():
    scan = constructed.scan(errors=2, warnings=10, notes=8)
    text = shown(scan, details=False)
    assert all(f"[{finding.id}]" in text for finding in scan.findings)
    assert text.count("Evidence") == 4
    assert len(text.splitlines()) < 130


def test_an_ascii_terminal_gets_other_letters_spelled_out():
    assert "caf\\xe9 \\u4e2d" in shown(report(finding(title="café 中")), encoding="ascii")


def test_colour_can_be_turned_off():
    red = re.compile(r"\x1b\[[\d;]*31m")
    options = {"force_terminal": True, "color_system": "standard"}
    assert red.search(shown(constructed.scan(), **options))
    assert not red.search(shown(constructed.scan(), no_color=True, **options))


def usage(culprit, kind):
    scenario = Scenario(kind=kind, treatment=Recipe(()), callers=2)
    return finding(
        culprit,
        "warning",
        id=f"oversubscription:{culprit}",
        scenario=scenario,
        fixes=[Fix(env={"A": "1"})],
    )


def healthy():
    warnings = [
        usage(f"onnxruntime{n}", kind) for n, kind in enumerate(5 * ["alternating", "workers"])
    ]
    notes = [
        finding(f"lib{n}", "note", mechanism="environment", title="changes a variable")
        for n in range(6)
    ]
    doubt = Gap("several workers with MKL", "--thorough settles it", "warning")
    return report(*warnings, *notes, ruled_out=["No lasting slowdown"], skipped=[doubt])


def test_unchecked_usages_that_each_list_libraries_are_told_apart():
    checks = ["alternating calls with MKL and NumPy", "several workers with MKL"]
    doubts = [Gap(check, "--thorough settles it", "warning") for check in checks]
    text = shown(report(skipped=doubts), 200, details=False)
    assert "with MKL and NumPy, and several workers with MKL" in text


def test_a_healthy_scan_says_so_first_and_fits_on_one_screen():
    text = shown(healthy(), 80, details=False)
    lines = text.splitlines()
    assert lines[0].startswith("This machine is fit to use.")
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert (
        sum(
            bool(re.search(r"onnxruntime\d +(slows decoder 2.0x|2.0x slower in 2)", line))
            for line in lines
        )
        == 10
    )
    assert "interference-doctor run --verify" in text and "several workers with MKL" in text
    assert all(
        rest not in text and rest in shown(healthy())
        for rest in ("changes a variable", "No lasting slowdown")
    )


def test_a_machine_is_not_called_fit_by_a_gate_that_it_fails():
    assert "export A=1" in shown(healthy(), fail_on="warning", details=False)
    unfit = [
        shown(healthy(), fail_on="warning"),
        shown(replace(healthy(), skipped=[Gap("timings", "one CPU")], allow_inconclusive=True)),
        shown(report(finding(severity="warning"))),
        shown(report(finding(accepted="ignored"))),
    ]
    assert not [text for text in unfit if "fit to use" in text]


def test_one_cure_is_given_to_paste_and_the_others_are_named():
    cures = [
        Fix(env={name: "0"}, status="verified", cost=cost)
        for name, cost in (("FREE", 1), ("DEAR", 1.5))
    ]
    text = shown(report(finding(fixes=cures)), details=False)
    assert "export FREE=0" in text and "export DEAR" not in text
    assert "DEAR=0: verified; pinner's own work takes 1.50x as long" in text

"""Layout in a terminal, on constructed reports."""

import re

import pytest
from msgspec.structs import replace
from render import constructed
from render.constructed import finding, report, shown

from interferencedoctor.model.findings import Cure, Fix


@pytest.mark.parametrize("width", [60, 80, 120])
@pytest.mark.parametrize("make", [constructed.scan, constructed.run, constructed.attach_128_cpus, constructed.profile])
def test_lines_fit_and_are_plain_ascii(make, width):
    text = shown(make(), width)
    assert text.isascii()
    assert [line for line in text.splitlines() if len(line) > width or line != line.rstrip()] == []


def test_a_narrow_table_loses_no_cell():
    run = constructed.run()
    run.lines = [replace(run.lines[0], source="decode(a_name_too_long_for_its_column)")]
    text = shown(run, 60)
    assert re.search(r"app.py:14 +960 ms +100% +300 +3.20 ms\n +decode\(a_name_too_long_for_its_column\)", text)


def test_what_is_pasted_is_never_wrapped():
    call = f"configure({', '.join(['argument'] * 20)})"
    command = f"`interference-doctor scan {' '.join(['library'] * 12)}`"
    fix = Fix(env={"PLACES": "0 " * 60}, code=f"if True:\n    {call}")
    cure = Cure(fixes=[fix], status="untested", cures=[])
    text = shown(report(finding(fixes=[fix], advice=[f"To settle it, run {command} here"]), cure=cure), 60)
    assert text.count(f"export PLACES='{'0 ' * 60}'\n") == 2
    assert f"\nif True:\n    {call}\n" in text
    assert command in text


def test_twenty_findings_are_all_named_in_a_few_screens():
    scan = constructed.scan(errors=2, warnings=10, notes=8)
    text = shown(scan)
    assert all(f"[{each.id}]" in text for each in scan.findings)
    assert text.count("Evidence") == 4
    assert len(text.splitlines()) < 130


def test_an_ascii_terminal_gets_other_letters_spelled_out():
    assert "caf\\xe9 \\u4e2d" in shown(report(finding(title="café 中")), encoding="ascii")


def test_colour_can_be_turned_off():
    red = re.compile(r"\x1b\[[\d;]*31m")
    options = {"force_terminal": True, "color_system": "standard"}
    assert red.search(shown(constructed.scan(), **options))
    assert not red.search(shown(constructed.scan(), no_color=True, **options))

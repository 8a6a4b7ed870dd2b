"""Mechanisms that show in a process's state or in its files, with no timing."""

import pytest
from fixtures.scans import faults, scan_fixtures


@pytest.mark.parametrize(
    ("library", "mode"), [("flusher", "flush to zero"), ("rounder", "round upward")]
)
def test_a_changed_float_mode_is_an_error(faulty, library, mode):
    result = scan_fixtures(faulty, f"{library} metronome")
    assert (result.code, result.errors) == (1, [f"float-mode:{library}"])
    assert (library, mode) in {
        (change["owner"], change["after"]) for change in result.report["changes"]
    }


def test_variables_handlers_and_dlopen_flags_make_one_note(faulty):
    result = scan_fixtures(faulty, "meddler metronome", "--quick")
    evidence = " ".join(result.finding("environment:meddler")["evidence"])
    assert not faults(result)
    assert all(word in evidence for word in ("MEDDLER_WAS_HERE", "SIGTERM", "dlopen"))


def test_two_packages_that_own_one_file_are_named(faulty):
    result = scan_fixtures(faulty, "twofold", "--quick")
    (clash,) = result.report["clashes"]
    assert faults(result) == ["file-clash:twofold"]
    assert (clash["packages"], clash["on_disk"]) == (
        ["twofold-cpu==1.0", "twofold-gpu==1.0"],
        "twofold-cpu",
    )

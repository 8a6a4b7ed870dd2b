from pathlib import Path

import pytest
from support import doctor


def pin(severity="error", ratio=2.0, width=0.1):
    return (
        "affinity:tvm",
        severity,
        {"slowdown": {"ratio": ratio, "low": ratio - width, "high": ratio + width}},
    )


SPIN = ("spin:mkl", "warning", {})


@pytest.mark.parametrize(
    ("now", "code"),
    [
        ([pin()], 0),
        ([pin(ratio=2.3)], 0),
        ([pin(ratio=3, width=1.5)], 0),
        ([pin(ratio=3)], 1),
        ([pin(), ("fork:libgomp", "error", {})], 1),
        ([("spin:mkl", "error", {})], 1),
    ],
)
def test_a_baseline_fails_only_what_is_new_or_clearly_worse(saved, now, code):
    assert (
        doctor("report", saved(*now), "--baseline", saved(pin(), SPIN, name="old.json")).code
        == code
    )


def test_an_ignored_finding_stays_in_the_report(saved):
    words = ["report", saved(pin(), SPIN), "--format", "json", "--ignore", "affinity:tvm"]
    result = doctor(*words)
    assert (result.code, result.report["verdict"]) == (0, "found")
    assert [finding["accepted"] for finding in result.report["findings"]] == ["ignored", None]
    assert doctor(*words, "--fail-on", "warning").code == 1
    assert doctor(*words, "--fail-on", "warning", "--ignore", "spin:*").code == 0


def test_a_mistyped_id_is_pointed_out(saved):
    result = doctor("report", saved(pin()), "--ignore", "afinity:tvm")
    assert result.code == 1 and "Did you mean affinity:tvm?" in result.err


def test_accepting_a_finding_does_not_excuse_a_check_that_was_not_made(saved):
    report = saved(pin(), skipped=[{"check": "timings", "reason": "out of time"}])
    assert doctor("report", report, "--ignore", "affinity:tvm").code == 3


def test_settings_apply_below_their_folder_and_yield_to_the_command_line(saved):
    saved(pin(), name="old.json")
    report = saved(pin(), SPIN)
    text = '[tool.interference-doctor]\r\nfail-on = "warning"\r\nbaseline = "old.json"\r\n'
    Path("pyproject.toml").write_bytes(text.encode("utf-8-sig"))
    Path("src").mkdir()
    assert doctor("report", report, cwd="src").code == 1
    assert doctor("report", report, "--fail-on", "error", cwd="src").code == 0
    Path("pyproject.toml").write_text(text + 'ignore = ["spin:mkl"]')
    assert doctor("report", report, cwd="src").code == 0


def test_the_first_baseline_can_be_recorded_under_its_own_setting(saved):
    Path("pyproject.toml").write_text('[tool.interference-doctor]\nbaseline = "old.json"')
    assert doctor("report", saved(pin()), "-o", "old.json").code == 1
    assert doctor("report", saved(pin())).code == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ignroe = []", "unknown key 'ignroe'"),
        ('fail-on = "always"', "error, warning or never"),
        ('ignore = "spin:mkl"', "`ignore`"),
        ("ignore = [", "not valid TOML"),
    ],
)
def test_bad_settings_are_named(line, message):
    Path("pyproject.toml").write_text(f"[tool.interference-doctor]\n{line}")
    result = doctor("scan")
    assert result.code == 2 and message in result.err and result.err.count("\n") == 1


def test_a_gate_can_accept_could_not_tell_and_nothing_more(saved):
    gap = {"skipped": [{"check": "timings", "reason": "other processes kept the CPUs busy"}]}
    result = doctor(
        "report", saved(**gap), "--allow-inconclusive", "-o", "allowed.json", "-o", "junit.xml"
    )
    assert (
        result.code == 0
        and "Could not tell" in result.out
        and "<error" not in Path("junit.xml").read_text()
    )
    assert doctor("report", "allowed.json").code == 3
    compare = ["compare", "allowed.json", "allowed.json", "--fail-on", "error"]
    assert (doctor(*compare).code, doctor(*compare, "--allow-inconclusive").code) == (3, 0)
    Path("pyproject.toml").write_text("[tool.interference-doctor]\nallow-inconclusive = true")
    assert (doctor("report", "allowed.json").code, doctor("report", saved(pin(), **gap)).code) == (
        0,
        1,
    )


def test_a_baseline_entry_that_no_longer_occurs_is_pointed_out(saved):
    words = ["--baseline", saved(pin(), SPIN, ("environment:cv2", "note", {}), name="old.json")]
    assert doctor("report", saved(SPIN), *words, "--format", "json").report["stale"] == [
        "affinity:tvm"
    ]
    assert "no longer found: affinity:tvm" in " ".join(
        doctor("report", saved(SPIN), *words).out.split()
    )
    unsure = saved(SPIN, skipped=[{"check": "timings", "reason": "out of time"}])
    assert "no longer" not in " ".join(doctor("report", unsure, *words).out.split())

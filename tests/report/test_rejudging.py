"""A saved report whose verdicts its observations do not support is judged again."""

import json

import pytest
from fixtures.saved_reports import old_report, written
from fixtures.scans import assert_refused
from support import doctor

from interferencedoctor import load_report
from interferencedoctor.report import storage
from interferencedoctor.rules.rejudging import judged_again
from interferencedoctor.rules.report import diagnose


@pytest.fixture(params=["version 1", "converted", "version 2"])
def fields_of(request):
    """Return a real report's JSON: as saved, as saved again, or as today's rules judge it."""

    def fields(name):
        if request.param == "version 1":
            return old_report(name)
        report = storage.load(written(old_report(name)))
        if request.param == "version 2":
            report = diagnose(report.record)
        return json.loads(storage.dumps(report))

    return fields


def judged_anew(fields):
    saved = storage.load(written(fields))
    report = judged_again(saved)
    assert report is not saved
    return report


@pytest.mark.parametrize("emptied", [{}, {"coverage": {}}], ids=["findings", "coverage too"])
@pytest.mark.parametrize(
    "name",
    [
        "1495b26/scan",
        "9c8ebe0/scan",
        "9c8ebe0/scan-clash",
        "9c8ebe0/run-verify-slowdown",
        "9c8ebe0/run-verify-failure",
        "9c8ebe0/bisect-failure",
        "9c8ebe0/tune",
        "9c8ebe0/attach",
    ],
)
def test_a_report_that_was_emptied_is_no_pass(fields_of, name, emptied):
    clean = {"findings": [], "skipped": [], "cure": None, "verdict": "clear"}
    assert judged_anew(fields_of(name) | clean | emptied).verdict != "clear"


def test_an_error_cannot_be_made_a_warning(fields_of):
    fields = fields_of("9c8ebe0/scan")
    for finding in fields["findings"]:
        finding["severity"] = "warning"
    assert judged_anew(fields).exit_code() == 1


def test_a_slower_timing_cannot_be_called_clear(fields_of):
    fields = fields_of("a853137/scan") | {"findings": [], "skipped": [], "verdict": "clear"}
    for experiment in fields["experiments"]:
        experiment["verdict"] = "clear"
    assert judged_anew(fields).exit_code() == 1


def test_a_fix_that_did_not_help_cannot_be_called_verified(fields_of):
    fields = fields_of("a853137/scan")
    fields["findings"][0]["fixes"][-1]["status"] = "verified"
    assert judged_anew(fields).findings[0].fixes[-1].status == "ineffective"


@pytest.mark.parametrize("folder", ["1495b26", "a853137"])
def test_a_report_is_judged_by_its_samples(folder):
    saved = old_report(f"{folder}/scan")
    assert saved["findings"][0]["slowdown"]["low"] > 1.1
    for experiment in saved["experiments"]:
        for pair in experiment["pairs"]:
            pair["treatment"] = pair["control"]
    result = doctor("report", written(saved), "--format", "json")
    assert (result.errors, result.report["cure"]) == ([], None)
    fixes = [fix for finding in result.report["findings"] for fix in finding["fixes"]]
    assert "verified" not in [fix["status"] for fix in fixes]
    assert "judged again" in result.err


@pytest.mark.parametrize(
    ("name", "observations"),
    [
        ("scan", lambda report: report["attempts"]),
        ("scan", lambda report: report["experiments"][-1]["pairs"][0]["control"]),
        ("run-failure", lambda report: report["watch"]["endings"]),
        ("run-verify-failure", lambda report: report["retries"]),
        ("tune", lambda report: report["tuning"]["runs"]),
        ("bisect-failure", lambda report: report["bisection"]["mixes"]),
    ],
)
def test_conversion_hides_no_loss_of_observations(name, observations):
    fields = old_report(f"9c8ebe0/{name}")
    observations(fields).pop()
    assert "part of the record" in [gap.check for gap in judged_anew(fields).skipped]


def test_a_cause_that_the_old_trials_cleared_stays_withdrawn():
    fields = old_report("9c8ebe0/run-verify-slowdown")
    fields |= {"findings": [], "trials": {}, "cure": None, "combination": [], "verdict": "clear"}
    fields["experiments"][0]["verdict"] = "clear"
    fields["fix_trials"] = fields["fix_trials"][:1]
    assert judged_anew(fields).verdict == "found"
    for round in fields["fix_trials"][0]["rounds"]:
        round["fixed"] = round["treatment"]
    assert load_report(written(fields)).verdict == "clear"


def test_impossible_observations_are_bad_input():
    saved = old_report("a853137/attach")
    for window in saved["watch"]["windows"]:
        window[1] = 0
    assert_refused(doctor("report", written(saved)), "observations")

"""Real reports, in folders named for the commit that wrote them. They are never made again."""

import json
from collections import Counter
from pathlib import Path

import jsonschema
import pytest
from fixtures.constructed import FORMATS, rendered, shown
from support import ROOT, doctor

from interferencedoctor import checksums, load_report
from interferencedoctor.report import comparison, earlier_files, redaction, storage
from interferencedoctor.report.schema import schema_text
from interferencedoctor.rules.experiments import judged
from interferencedoctor.rules.rejudging import judged_again

FOLDER = ROOT / "tests" / "report"
VERSION_1 = FOLDER / "version-1"
VALIDATOR = jsonschema.Draft202012Validator(json.loads(schema_text()))
MOVED = {"attempts", "retries", "fix_trials", "trials", "combination", "tuning", "schema_version"}
MOVED_WITHIN = {
    "watch": "endings",
    "program": "yardstick",
    "coverage": "counts",
    "bisection": "mixes",
}
EXIT_CODES = {"found": 1, "clear": 0, "inconclusive": 3}


def files(pattern):
    paths = sorted(FOLDER.glob(pattern))
    names = [f"{path.parent.name}/{path.stem}" for path in paths]
    return pytest.mark.parametrize("path", paths, ids=names)


every_file = files("version-*/*/*.json")
every_old_file = files("version-1/*/*.json")


def is_within(old, new):
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def add_later_columns(watch):
    """Windows, their loads and hits are rows, and each has gained columns since a853137."""
    for window in watch["windows"]:
        window += [0] * (6 - len(window))
        for load in window[4]:
            load += [0] * (10 - len(load))
    for site in watch["sites"]:
        for hit in site.get("hits", []):
            hit += [0] * (7 - len(hit))


def values_under(value, names, is_inside=False):
    """Yield every number and text that lies anywhere below a field with one of these names."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from values_under(item, names, is_inside or name in names)
    elif isinstance(value, list):
        for item in value:
            yield from values_under(item, names, is_inside)
    elif is_inside and value:
        yield value


def as_json(report):
    return json.loads(storage.dumps(report))


@every_old_file
def test_the_documented_fields_come_out_as_saved(path):
    old, new = json.loads(path.read_text()), as_json(load_report(path))
    assert (new["schema_version"], new["converted"]) == (2, True)
    for name, moved in MOVED_WITHIN.items():
        (old.get(name) or {}).pop(moved, None)
    if old.get("watch"):
        add_later_columns(old["watch"])
    for name in old.keys() - MOVED - {"checksum"}:
        assert is_within(old[name], new[name]), name


@every_old_file
def test_no_sample_or_message_is_lost(path):
    old, new = json.loads(path.read_text()), as_json(load_report(path))
    raw = [old.get(name) for name in ("attempts", "retries", "fix_trials", "tuning", "bisection")]
    raw += [[experiment["pairs"] for experiment in old["experiments"]]]
    wanted = {"calls", "between", "reading", "readings", "fate", "failure", "failures", "refusal"}
    wanted |= {"pairs", "said", "answers", "overlaps", "recipe", "changes", "sites", "windows"}
    kept = Counter(values_under({"trials": new["trials"]}, {"trials"}))
    assert not Counter(values_under(raw, wanted)) - kept


@every_old_file
def test_the_trials_of_a_timing_give_its_pairs_back(path):
    report = storage.load(path)
    staged = [experiment for experiment in report.experiments if experiment.stage != "observed"]
    derived = [judged(experiment.timing, report.record).pairs for experiment in staged]
    assert derived == [experiment.pairs for experiment in staged]


@every_file
def test_it_keeps_its_verdicts_when_redacted_and_when_saved_again(path):
    saved = storage.load(path)
    for report in (saved, redaction.redact(saved)):
        assert judged_again(report) is report
    Path("again.json").write_text(storage.dumps(saved))
    assert load_report("again.json") == saved
    has_fault = any(finding.severity != "note" for finding in saved.findings)
    assert saved.exit_code("warning") == (1 if has_fault else EXIT_CODES[saved.verdict])


@every_file
def test_it_renders_and_fits_the_schema(path):
    report = storage.load(path)
    for format in FORMATS:
        text = rendered(report, format)
        assert "interference-doctor" in text
        assert all(finding.id in text for finding in report.findings[:1])
    VALIDATOR.validate(as_json(report))


@files("version-1/*/**/*.json")
def test_an_old_file_is_known_as_the_doctors_own(path):
    text = path.read_text()
    assert checksums.is_unedited(text) or earlier_files.is_report(text)


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("scan", lambda report: report),
        ("scan", lambda report: report["attempts"][0]),
        ("scan", lambda report: report["fix_trials"][1]["rounds"][0]),
        ("scan", lambda report: report["fix_trials"][1]["rounds"][0]["fixed"][0]),
        ("scan", lambda report: report["trials"]["affinity:callpin"][0]),
        ("tune", lambda report: report["tuning"]["runs"][0]),
        ("run-failure", lambda report: report["watch"]["endings"][0]),
    ],
)
def test_an_old_file_with_a_note_in_it_is_the_users(name, place):
    report = json.loads((VERSION_1 / "9c8ebe0" / f"{name}.json").read_text())
    place(report)["ticket"] = "see 12"
    assert not earlier_files.is_report(storage.laid_out(report))


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("tune", ["LARGE_GAIN=1, SECOND_GAIN=1 4 0.15 s", "FAILS=1 1 the program exited with"]),
        ("bisect-failure", ["the good side 3 no failure", "tool==9 1 AssertionError"]),
        ("bisect-slowdown", ["the good side 3 0.20 s", "part02 3 0.65 s"]),
    ],
)
def test_the_runs_of_an_old_search_are_shown(name, rows):
    text = " ".join(shown(load_report(VERSION_1 / "9c8ebe0" / f"{name}.json")).split())
    assert [row for row in rows if row not in text] == []


def test_old_and_new_files_are_compared_with_each_other():
    old = VERSION_1 / "9c8ebe0" / "run-verify-slowdown.json"
    Path("new.json").write_text(storage.dumps(storage.load(old)))
    differences, _ = comparison.compare([old, Path("new.json")])
    assert (len(differences.groups), differences.schema_version) == (1, 2)
    assert differences.lines


def test_it_serves_as_a_baseline():
    later = VERSION_1 / "a853137" / "run.json"
    assert load_report(later).exit_code() == 1
    result = doctor("report", later, "--baseline", VERSION_1 / "1495b26" / "run.json")
    assert (result.code, result.err) == (0, "")

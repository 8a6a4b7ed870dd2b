"""A verdict is what the observations support, and "clear" needs all of them."""

import json
import random

import msgspec
import pytest
from fixtures.records import scan_record, timing
from fixtures.scans import assert_refused
from fixtures.simulation import simulated_scan
from interferencedoctor.rules.ratios import is_blurred
from msgspec.structs import replace
from support import ROOT, doctor

from interferencedoctor.model.observations import Change
from interferencedoctor.model.record import Record
from interferencedoctor.model.timing import Block, Conditions, Pair
from interferencedoctor.platforms.os_errors import read_text, recorded_in
from interferencedoctor.report import storage
from interferencedoctor.rules.report import diagnose
from interferencedoctor.subjects.workers.simulated import Behaviour, Noise

RECORDED = ROOT / "tests" / "report" / "version-1" / "a853137"


def simulated(behaviour):
    return simulated_scan(
        8, {"bully": behaviour, "meek": Behaviour(), "mild": Behaviour()}, Noise(), 0
    )[0]


def faulty_record(name):
    if name.startswith("simulated"):
        return simulated(
            Behaviour(pins=0.5, cured_by="CURE") if "pin" in name else Behaviour(drag=2)
        )
    return storage.load(RECORDED / f"{name}.json").record


def thinned(value, chance, share):
    """Without some of the entries of its lists of observations, at any depth."""
    if isinstance(value, msgspec.Struct):
        fields = {
            name: thinned(getattr(value, name), chance, share) for name in value.__struct_fields__
        }
        return replace(value, **fields)
    if isinstance(value, list) and all(isinstance(each, msgspec.Struct) for each in value):
        return [thinned(each, chance, share) for each in value if chance.random() >= share]
    return value


@pytest.mark.parametrize("name", ["simulated pin", "simulated drag", "scan", "run", "attach"])
def test_removing_observations_never_clears_a_fault(name):
    record, chance = faulty_record(name), random.Random(0)
    assert diagnose(record).verdict == "found"
    for field in Record.__struct_fields__:
        assert diagnose(replace(record, **{field: getattr(Record(), field)})).verdict != "clear", (
            field
        )
    for share in [0.02, 0.1, 0.3, 0.6, 0.9] * 8:
        assert diagnose(thinned(record, chance, share)).verdict != "clear"


@pytest.mark.parametrize("command", ["scan", "run", "attach", "read-profile"])
def test_an_empty_record_is_no_pass(command):
    report = diagnose(Record(command=command))
    assert (report.verdict, report.exit_code()) == ("inconclusive", 3)


@pytest.mark.parametrize("folder", ["1495b26", "a853137"])
def test_a_saved_report_is_judged_by_its_samples(tmp_path, folder):
    saved = json.loads((RECORDED.parent / folder / "scan.json").read_text())
    assert saved["findings"][0]["slowdown"]["low"] > 1.1
    for experiment in saved["experiments"]:
        for pair in experiment["pairs"]:
            pair["treatment"] = pair["control"]
    (tmp_path / "r.json").write_text(json.dumps(saved))
    result = doctor("report", tmp_path / "r.json", "--format", "json")
    assert (result.errors, result.report["cure"]) == ([], None)
    assert "verified" not in [
        fix["status"] for each in result.report["findings"] for fix in each["fixes"]
    ]
    assert "judged again" in result.err


@pytest.mark.parametrize("path", sorted(RECORDED.glob("*")), ids=lambda path: path.stem)
def test_judging_a_saved_record_again_gives_its_findings(path):
    saved = storage.load(path)
    again = diagnose(saved.record)
    assert [(each.id, each.severity, each.slowdown) for each in again.findings] == [
        (each.id, each.severity, each.slowdown) for each in saved.findings
    ]


def test_impossible_observations_are_bad_input(tmp_path):
    saved = json.loads((RECORDED / "attach.json").read_text())
    for window in saved["watch"]["windows"]:
        window[1] = 0
    (tmp_path / "r.json").write_text(json.dumps(saved))
    assert_refused(doctor("report", tmp_path / "r.json"), "observations")


def test_a_wide_interval_rules_nothing_out():
    report = diagnose(scan_record(timing([1.04, 1.15, 1.26], pattern="alternating")))
    interval = report.experiments[0].slowdown
    assert interval.low < 0.9 and interval.high > 1.5
    assert (report.ruled_out, report.exit_code("warning")) == ([], 3)


def test_what_the_system_refuses_becomes_a_gap(tmp_path):
    record = scan_record(timing([1, 1, 1]))
    assert diagnose(record).verdict == "clear"
    with recorded_in(record.coverage.missed):
        read_text(tmp_path, "threads")
    assert diagnose(record).verdict == "inconclusive"


@pytest.mark.parametrize("cpus", [2, 8, 128])
def test_noise_is_judged_against_the_size_of_the_host(cpus):
    def beside(share):
        calls = [Block([1.0], waiting=share * cpus)] * 4
        return is_blurred(Pair(calls, calls, foreign=share * cpus, demand=cpus), cpus)

    assert (beside(0.02), beside(0.3)) == (False, True)


def test_a_pool_that_sized_itself_under_a_pin_is_part_of_that_finding():
    wide, shrunk = Conditions(mask="0-1", threads=2), Conditions(mask="0-1", threads=1)
    changes = [
        Change(kind="mask", before="0-1", after="0", owner="tvm"),
        Change(kind="count", subject="cv2", before="2", after="1", owner="tvm"),
    ]
    record = scan_record(timing([2, 2, 2], before=wide, after=shrunk), changes=changes)
    assert [finding.id for finding in diagnose(record).findings] == ["affinity:tvm"]


def test_a_remedy_of_several_lines_has_a_name_that_can_be_read():
    changes = [
        Change(
            kind="variable",
            subject="POOL",
            after="1",
            owner="tvm",
            step="import tvm",
            imported="tvm",
        )
    ]
    (finding, _) = diagnose(scan_record(timing([2, 2, 2]), changes=changes)).findings
    assert finding.fixes[0].name == "restore POOL after import tvm"

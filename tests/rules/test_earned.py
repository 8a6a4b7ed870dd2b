"""A verdict is what the observations support, and "clear" needs all of them."""

import random

import msgspec
import pytest
from fixtures.records import scan_record, timing
from fixtures.simulation import simulated_scan
from msgspec.structs import replace
from support import ROOT

from interferencedoctor.engine.by_turns import is_noisy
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
    if isinstance(value, list) and all(isinstance(entry, msgspec.Struct) for entry in value):
        return [thinned(entry, chance, share) for entry in value if chance.random() >= share]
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


@pytest.mark.parametrize("path", sorted(RECORDED.glob("*")), ids=lambda path: path.stem)
def test_judging_a_saved_record_again_gives_its_findings(path):
    saved = storage.load(path)
    again = diagnose(saved.record)
    assert [(finding.id, finding.severity) for finding in again.findings] == [
        (finding.id, finding.severity) for finding in saved.findings
    ]


@pytest.mark.parametrize("name", ["scan", "attach"])
def test_judging_saved_samples_again_gives_their_slowdown(name):
    """A program's old trials lack the control's lines, so only the saved verdict has its ratio."""
    saved = storage.load(RECORDED / f"{name}.json")
    assert diagnose(saved.record).findings[0].slowdown == saved.findings[0].slowdown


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
        return is_noisy(Pair(calls, calls, foreign=share * cpus, demand=cpus), cpus)

    assert (beside(0.02), beside(0.3)) == (False, True)


def test_a_pool_that_sized_itself_under_a_pin_is_part_of_that_finding():
    wide, shrunk = Conditions(mask="0-1", threads=2), Conditions(mask="0-1", threads=1)
    changes = [
        Change(kind="mask", before="0-1", after="0", owner="tvm"),
        Change(kind="count", subject="cv2", before="2", after="1", owner="tvm"),
    ]
    record = scan_record(timing([2, 2, 2], before=wide, after=shrunk), changes=changes)
    assert [finding.id for finding in diagnose(record).findings] == ["affinity:tvm"]


def test_a_fix_of_several_lines_has_a_name_that_can_be_read():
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

"""Mechanisms that break a program, and libraries that are broken by themselves."""

import json

import pytest
from fixtures.scans import faults, gaps, only, scan_fixtures, two_cpus, verified

IMPATIENT = ("--timeout", "6")


def failure(result):
    return next(found for found in result.report["failures"] if found["context"] == "together")


@pytest.mark.parametrize(
    ("how", "when"),
    [
        ("error", "import"),
        ("crash", "use"),
        pytest.param("crash", "import", marks=pytest.mark.slow),
        pytest.param("hang", "import", marks=pytest.mark.slow),
        pytest.param("crash", "exit", marks=pytest.mark.slow),
        pytest.param("hang", "exit", marks=pytest.mark.slow),
    ],
)
def test_a_clash_in_one_order_gets_the_order_that_works(faulty, how, when):
    result = scan_fixtures(faulty, "late early", *IMPATIENT, env={"RIVALRY": f"{how} {when} one"})
    finding, seen = only(result, "import-order"), failure(result)
    assert (result.code, result.errors) == (1, [finding["id"]])
    assert (seen["kind"], seen["libraries"], seen["working_order"]) == (
        how,
        ["early", "late"],
        ["late", "early"],
    )
    assert verified(finding)


def test_a_clash_in_every_order_gets_no_cure(faulty):
    result = scan_fixtures(faulty, "early late", env={"RIVALRY": "error use both"})
    assert failure(result)["working_order"] is None
    assert not verified(only(result, "import-order"))


def test_a_clash_of_three_is_narrowed_to_those_three(faulty):
    result = scan_fixtures(faulty, "twofold meddler early victim metronome third", "--quick")
    assert sorted(failure(result)["libraries"]) == ["early", "metronome", "third"]


def test_the_clashing_object_and_symbol_are_named(faulty):
    told = json.dumps(only(scan_fixtures(faulty, "codec_old codec_new", "--quick"), "import-order"))
    assert "libcodec.so" in told
    assert "decode_" in told


def test_two_runtimes_that_abort_are_traced_to_their_packages(faulty):
    result = scan_fixtures(faulty, "team_left team_right")
    finding = only(result, "duplicate-runtime")
    evidence = " ".join(finding["evidence"])
    assert result.errors == [finding["id"]]
    assert all(
        word in evidence
        for word in ("libteams_left.so", "team-left", "libteams_right.so", "team-right")
    )
    assert not any("KMP_DUPLICATE_LIB_OK" in fix["env"] for fix in verified(finding))


@pytest.mark.slow
@two_cpus
@pytest.mark.parametrize(("child", "kind"), [("sleep", "hang"), ("spin", "spin"), ("die", "crash")])
def test_a_child_that_cannot_use_the_pool_is_found(faulty, child, kind):
    result = scan_fixtures(
        faulty, "forker metronome", "--thorough", "--workers", "1", env={"FORKER_CHILD": child}
    )
    finding = result.finding("fork:forker")
    assert finding["severity"] == "warning"
    assert [found["kind"] for found in result.report["failures"] if found["context"] == "fork"] == [
        kind
    ]
    assert verified(finding)


def test_a_failure_of_each_parents_first_child_is_found(faulty):
    result = scan_fixtures(
        faulty, "forker metronome", "--workers", "1", env={"FORKER_ONCE": "parent"}
    )
    assert faults(result) == ["fork:forker"]


def test_a_child_that_fails_once_is_neither_a_finding_nor_ruled_out(faulty, tmp_path):
    result = scan_fixtures(
        faulty, "forker metronome", "--workers", "1", env={"FORKER_ONCE": tmp_path / "forked"}
    )
    survivors = next(line for line in result.report["ruled_out"] if "forked child" in line)
    assert (faults(result), "forker" in survivors, "metronome" in survivors) == ([], False, True)
    assert "not every time" in gaps(result)


@pytest.mark.parametrize("how", ["error", "crash", "hang", "flood", "exit"])
def test_a_broken_library_is_reported_and_is_no_pass(faulty, how):
    result = scan_fixtures(faulty, "broken metronome", *IMPATIENT, env={"BROKEN": how})
    assert (result.code, result.report["verdict"], faults(result)) == (3, "inconclusive", [])
    assert "broken" in gaps(result)
    assert how != "error" or "the fixture gives up" in gaps(result)
    assert len(result.out) < 1_000_000


def test_a_broken_library_hides_no_other_fault(faulty):
    result = scan_fixtures(faulty, "broken flusher metronome", env={"BROKEN": "crash"})
    assert (result.code, result.errors) == (1, ["float-mode:flusher"])
    assert "broken" in gaps(result)


def test_a_result_that_changes_in_company_is_an_error(faulty):
    result = scan_fixtures(faulty, "skewer tally", "--quick")
    assert (result.errors, failure(result)["kind"]) == (["import-order:skewer+tally"], "wrong")
    assert "107.0, but 100.0 alone" in failure(result)["message"]


def test_a_result_that_differs_every_time_accuses_nobody(faulty):
    assert not faults(scan_fixtures(faulty, "skewer tally", "--quick", env={"TALLY_RANDOM": 1}))


def test_libraries_that_were_only_imported_are_no_pass(healthy):
    result = scan_fixtures(healthy, "codec_old codec_new")
    assert (result.code, result.report["verdict"]) == (3, "inconclusive")
    assert "only imported" in gaps(result)
    assert not [line for line in result.report["ruled_out"] if "first use" in line]

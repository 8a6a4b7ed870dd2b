"""`scan --workers N` makes what is found for N workers a matter for the gate."""

import pytest
from fixtures.records import scan_record, timing

from interferencedoctor.model.host import Host
from interferencedoctor.model.timing import Conditions
from interferencedoctor.rules.report import diagnose


def crowd(ratios, **fields):
    after = Conditions(callers=2, working=4, demand=4)
    timed = timing(ratios, pattern="workers", culprit="numpy", victim="numpy", after=after)
    return diagnose(scan_record(timed, **fields))


@pytest.mark.parametrize(("workers", "code"), [(None, 0), (2, 1)])
def test_a_confirmed_slowdown(workers, code):
    assert crowd([4.5, 4.6] * 3, workers=workers).exit_code() == code


@pytest.mark.parametrize(("workers", "code"), [(None, 0), (2, 3)])
def test_a_large_slowdown_in_doubt(workers, code):
    assert crowd([1, 1, 2.4, 3, 1, 3], workers=workers).exit_code() == code


@pytest.mark.parametrize(("mask", "is_other"), [("0-1", False), ("0-63", True)])
def test_more_workers_than_a_scan_runs_matter_only_if_their_budget_is_another(mask, is_other):
    assert scan_record(host=Host(mask=mask), workers=32).has_more_workers_than_tried == is_other

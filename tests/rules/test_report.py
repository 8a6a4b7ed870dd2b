"""How trials change the findings of a program, on a fake one that a library pins."""

import pytest
from fixtures.fake_subject import LINE, FakeProgram, Noise, Truth
from msgspec.structs import replace

from interferencedoctor.interventions.variants import variables
from interferencedoctor.model.costs import Program
from interferencedoctor.model.host import Environment, Library
from interferencedoctor.model.metrics import Objective
from interferencedoctor.model.observations import Change
from interferencedoctor.model.watch import Hit
from interferencedoctor.rules.report import diagnose
from interferencedoctor.rules.settings import Setting
from interferencedoctor.strategies.cure import Cure
from interferencedoctor.strategies.tune import Tune

PIN = Change(kind="mask", before="0-1", after="0", owner="bully", step="import bully", at=-1, pid=1)
UNBOUND = variables({"OMP_PROC_BIND": "false"})


class Pinned(FakeProgram):
    def _watch(self, truth, loop):
        watch = super()._watch(truth, loop)
        hits = [Hit(1, 0.01, 0.01, 0, "0" if truth.changes else "0-1", [])] * 6
        site = replace(watch.sites[0], hits=hits, timings=[(1, 0.01)] * 6)
        return replace(watch, sites=[site])


def examined(cured, noise=None, searches=False):
    def behaviour(names, fake):
        return cured if "OMP_PROC_BIND" in names else Truth(1, 1, changes=[PIN])

    libraries = [
        Library(name=name, title=name, starts_threads=True) for name in ("bully", "victim")
    ]
    environment = Environment(libraries=libraries, variables={"OMP_PROC_BIND": "close"})
    program = Program(command=[LINE.file], objective=Objective())
    fake = Pinned(behaviour, 0, noise, environment=environment, program=program).observe()
    cure = Cure(fake.engine)
    cure.cure("affinity:bully")
    cure.combine()
    if searches:
        Tune(fake.engine, [Setting(UNBOUND)]).run()
    return diagnose(fake.record)


def test_a_cure_measures_the_harm():
    report = examined(Truth(0.5, 1))
    (finding,) = report.findings
    assert (finding.fixes[0].status, report.cure.status) == ("verified", "verified")
    assert finding.slowdown.low < 2 < finding.slowdown.high


def test_a_cause_whose_removal_gains_nothing_is_withdrawn():
    report = examined(Truth(1, 1))
    assert not report.failing() and "removing the cause" in report.ruled_out[0]


def test_but_not_beside_other_load():
    (finding,) = examined(Truth(1, 1), Noise(neighbour=1)).failing()
    assert finding.fixes[0].status == "inconclusive"


def test_a_fix_that_slows_the_whole_leaves_the_finding_and_no_cure():
    report = examined(Truth(0.1, 3))
    statuses = {fix.status for fix in report.failing()[0].fixes if fix.env}
    assert (statuses, report.cure) == ({"harmful"}, None)


@pytest.mark.parametrize("noise", [Noise(), Noise(neighbour=1)])
def test_a_change_that_both_a_rule_and_the_search_propose_is_one_finding(noise):
    report = examined(Truth(1, 0.2), noise, searches=True)  # it gains, but not at the rule's line
    (finding,) = report.findings
    assert (finding.id, finding.severity, report.ruled_out) == ("affinity:bully", "error", [])
    assert [fix.status for fix in finding.fixes if fix.env] == ["verified"]

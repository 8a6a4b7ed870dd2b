"""The formats for a tracker and for a gate, on constructed reports."""

from xml.etree import ElementTree

import pytest
from fixtures import constructed
from fixtures.constructed import finding, report

from interferencedoctor.model.base import Gap, Location
from interferencedoctor.model.findings import Fix
from interferencedoctor.report.render import render

GITHUB_LIMIT = 65_536


def test_markdown_leads_with_verdict_and_cure_and_folds_the_rest():
    text = render(constructed.scan(), "markdown")
    assert text.startswith("## Found 1 error.")
    assert text.index("### Cure") < text.index("export PIN_THREADS=0") < text.index("### 1. error")
    assert text.index("<details>") < text.index("CPUs allowed") < text.index("<summary>Environment")
    assert "Shortened" not in text


def test_a_huge_scan_fits_an_issue_and_counts_what_it_leaves_out():
    text = render(constructed.scan(errors=1000, warnings=2000, notes=2000), "markdown")
    assert len(text) < GITHUB_LIMIT
    for part in (
        "Found 1,000 errors",
        "export PIN_THREADS=0",
        "affinity:lib0",
        "findings left out",
        "Environment",
    ):
        assert part in text


def test_huge_texts_fit_an_issue_and_leave_nothing_open():
    long = "<\U0001f600" * 20_000
    huge = [
        finding(title=long, trigger=long, evidence=[long], stack=[long], fixes=[Fix(code=long)])
        for _ in range(9)
    ]
    text = render(report(*huge, ruled_out=[long] * 50), "markdown")
    assert len(text.encode()) < GITHUB_LIMIT
    assert text.startswith("## Found 9 errors.")
    assert text.count("<details>") == text.count("</details>")
    assert text.count("```") % 2 == 0


@pytest.mark.parametrize(
    ("fail_on", "failures", "errors"),
    [
        ("error", ["affinity:bad"], ["import"]),
        ("warning", ["affinity:bad", "affinity:mild"], ["import", "fork"]),
        ("never", [], ["import"]),
    ],
)
def test_junit_follows_the_gate(fail_on, failures, errors):
    findings = (
        finding("bad"),
        finding("known", accepted="ignored"),
        finding("mild", "warning"),
        finding("odd", "note"),
    )
    gaps = [Gap("import", "crashed"), Gap("fork", "no time", "warning")]
    suite = ElementTree.fromstring(render(report(*findings, skipped=gaps), "junit", fail_on)).find(
        "testsuite"
    )
    assert [case.get("name") for case in suite.findall("testcase[failure]")] == failures
    assert [case.get("name") for case in suite.findall("testcase[error]")] == errors
    assert [int(suite.get(name)) for name in ("tests", "failures", "errors")] == [
        6,
        len(failures),
        len(errors),
    ]
    assert (
        suite.find("testcase[@name='affinity:known']/skipped").get("message") == "accepted: ignored"
    )


def test_junit_has_only_the_attributes_of_its_schema():
    located = finding(location=Location("app.py", 7))
    root = ElementTree.fromstring(render(report(located), "junit"))
    assert set(root.attrib) <= {"name", "time", "tests", "failures", "errors"}
    assert {name for case in root.iter("testcase") for name in case.attrib} <= {
        "name",
        "time",
        "classname",
        "group",
    }

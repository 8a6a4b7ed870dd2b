"""JUnit XML, with a case for each finding, each gap and each thing ruled out.

It fails exactly when the exit code does.
"""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ... import checksums
from ...model.findings import Finding
from ...model.report import FailOn, Report
from .content import findings, summary
from .document import Limits
from .terminal import Layout
from .text import line

LIMITS = Limits(findings=0, in_full=0, rows=0, facts=10, frames=30, shows_cure=False)
SUITE = "interference-doctor"


def render(report: Report, fail_on: FailOn) -> str:
    cases = list(_cases(report, fail_on))
    totals = {"tests": str(len(cases)), "time": f"{report.seconds:.3f}"}
    for name, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        totals[name] = str(sum(case.find(tag) is not None for case in cases))
    root = Element("testsuites", totals, name=SUITE)
    del root.attrib["skipped"]  # junit-10.xsd has none there, and no file or line on a case
    suite = SubElement(root, "testsuite", totals, name=f"{SUITE} {report.command}")
    properties = SubElement(suite, "properties")
    for name, value in _properties(report, fail_on).items():
        SubElement(properties, "property", name=name, value=line(value))
    suite.extend(cases)
    indent(root)
    xml = tostring(root, encoding="unicode")
    return checksums.filled_in(
        f'<?xml version="1.0" encoding="utf-8"?>\n{xml}\n<!-- {checksums.BLANK} -->\n'
    )


def _properties(report: Report, fail_on: FailOn) -> dict[str, str]:
    return {
        "verdict": report.verdict,
        "summary": summary.verdict(report, fail_on).text,
        "fail_on": fail_on,
        "python": report.environment.version,
        "tool_version": report.tool_version,
    }


def _cases(report: Report, fail_on: FailOn) -> Iterator[Element]:
    failing = {id(finding) for finding in report.failing(fail_on)}
    for rank, finding in enumerate(report.findings, 1):
        yield _finding(rank, finding, report, id(finding) in failing)
    blocking = set() if report.allow_inconclusive else set(report.blocking(fail_on))
    for gap in report.skipped:
        case = _case("not-checked", gap.check)
        SubElement(case, "error" if gap in blocking else "skipped", message=line(gap.reason))
        yield case
    yield from (_case("ruled-out", sentence) for sentence in report.ruled_out)
    # CI servers reject a file with no test in it.
    if not (report.findings or report.skipped or report.ruled_out):
        yield _case("verdict", summary.verdict(report, fail_on).text)


def _finding(rank: int, finding: Finding, report: Report, fails: bool) -> Element:
    case = _case(finding.mechanism, finding.id)
    card = findings.card(rank, finding, report, LIMITS)
    if fails:
        body = SubElement(case, "failure", message=line(card.title), type=finding.severity)
    else:
        if finding.accepted:
            SubElement(case, "skipped", message=line(f"accepted: {finding.accepted}"))
        body = SubElement(case, "system-out")
    body.text = "\n".join(text.plain for text in Layout(120).card(card))
    return case


def _case(group: str, name: str) -> Element:
    return Element("testcase", classname=line(f"{SUITE}.{group}"), name=line(name), time="0")

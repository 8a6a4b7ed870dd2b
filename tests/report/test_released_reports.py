"""Real reports that a release saved, one of each command. They are never made again."""

import json
from pathlib import Path

import jsonschema
import pytest
from support import ROOT, doctor

from interferencedoctor.report.schema import schema_text

SAVED = sorted((ROOT / "tests" / "report").glob("version-*/*.json"))


def is_within(old, new):
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_it_opens_whole_and_renders(path):
    old = json.loads(path.read_text())
    result = doctor("report", path, "--format", "json", "-o", "r.md", "-o", "r.html", "-o", "r.xml")
    assert is_within(old, result.report)
    assert result.err == ""
    texts = [
        doctor("report", path).out,
        *(Path(f"r.{ending}").read_text() for ending in ("md", "html", "xml")),
    ]
    assert all(old["findings"][0]["id"] in text for text in texts)
    jsonschema.validate(old, json.loads(schema_text()))


def test_it_serves_as_a_baseline_for_a_report_of_today():
    today = ROOT / "tests" / "report" / "recorded" / "run.json"
    assert doctor("report", today).code == 1
    assert (
        doctor(
            "report", today, "--baseline", ROOT / "tests" / "report" / "version-1" / "run.json"
        ).code
        == 0
    )

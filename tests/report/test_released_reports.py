"""Real reports, in folders named for the commit that wrote them. They are never made again."""

import json
from pathlib import Path

import jsonschema
import pytest
from support import ROOT, doctor

from interferencedoctor.report.schema import schema_text

VERSION_1 = ROOT / "tests" / "report" / "version-1"
# The files of a853137 are the rules' recorded observations. Their windows gain a column on loading.
SAVED = sorted(path for path in VERSION_1.glob("*/*.json") if path.parent.name != "a853137")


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
    today = VERSION_1 / "a853137" / "run.json"
    assert doctor("report", today).code == 1
    assert (
        doctor(
            "report",
            today,
            "--baseline",
            VERSION_1 / "1495b26" / "run.json",
        ).code
        == 0
    )

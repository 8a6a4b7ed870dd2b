"""The pages on mechanisms and probes keep up with the program."""

import json
import re
import sys

import pytest
from support import ROOT, doctor

from interferencedoctor.inventory.catalog import _CONSTANTS
from interferencedoctor.rules.mechanisms import MECHANISMS

PROBES_PAGE = (ROOT / "docs/probes.md").read_text()


@pytest.mark.parametrize("name", sorted(MECHANISMS))
def test_each_mechanism_has_a_page_that_opens_with_a_summary(name):
    heading, summary, *_ = (ROOT / f"docs/mechanisms/{name}.md").read_text().split("\n\n")
    assert heading.startswith("# ")
    assert summary.endswith(".")


def test_every_constant_of_a_probe_is_described():
    assert [name for name in _CONSTANTS if f"| `{name}` |" not in PROBES_PAGE] == []


def test_the_example_probe_is_scanned_and_reported_in_every_format(tmp_path):
    (tmp_path / "deflate.py").write_text(
        re.search(r"```python\n(.*?)```", PROBES_PAGE, re.DOTALL)[1]
    )
    outputs = [f"--output=report.{ending}" for ending in ("json", "md", "html", "xml")]
    options = "--quick", "--python", sys.executable, "--probe", "deflate.py"
    result = doctor("scan", "deflate", *options, *outputs, cwd=tmp_path)
    assert result.code in (0, 3), result.out + result.err  # an untimed scan need not be a pass
    report = json.loads((tmp_path / "report.json").read_text())
    assert "Threaded zlib" in [library["title"] for library in report["environment"]["libraries"]]
    assert report["failures"] == []
    for text in (
        result.out,
        *((tmp_path / f"report.{ending}").read_text() for ending in ("md", "html", "xml")),
    ):
        assert "Nothing was timed" in " ".join(text.split())

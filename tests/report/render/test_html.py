"""The page's charts, on constructed reports."""

import re
import struct
import subprocess
import sys
from xml.etree import ElementTree

from fixtures import constructed
from fixtures.constructed import experiment, finding, report
from support import ROOT, missing

from interferencedoctor.model.findings import Measurement
from interferencedoctor.report.render import render
from interferencedoctor.report.render.html import cpu_map, distributions, matrix, timeline
from tools.screenshot import find_browser


def parsed(parts):
    return ElementTree.fromstring(f"<root>{''.join(parts)}</root>")


def lanes(parts):
    return {lane.findtext("span"): lane for lane in parsed(parts).iter("div")}


def share(shape, attribute):
    return float(shape.get(attribute).rstrip("%"))


def test_distributions_share_one_axis():
    rows = lanes(distributions.chart(finding()))
    labels = "before", "after", "PIN_THREADS=0 (verified)"
    before, after, fixed = (share(rows[label].find("svg/line"), "x1") for label in labels)
    assert round(after / before, 2) == 2
    assert fixed == before


def test_a_stall_is_drawn_without_flattening_the_rest():
    samples = {"before_samples": [1.0] * 500, "after_samples": [2.0] * 499 + [100.0]}
    stalled = Measurement(
        victim=None, workload="", before_ms=1, after_ms=2, slowdown=None, **samples
    )
    dots = lanes(distributions.chart(finding(measurements=[stalled], fixes=[])))["after"].findall(
        "svg/circle"
    )
    assert share(dots[0], "cx") > 10
    assert share(dots[-1], "cx") == 100


def test_the_matrix_accuses_only_on_confirmed_evidence():
    experiments = [
        experiment("guilty", "victim", "slower"),
        experiment("guilty", "victim", "clear", "screen", workload="another"),
        experiment("lucky", "victim", "slower", "screen"),
        experiment("lucky", "victim", "clear"),
        experiment("unsure", "victim", "slower", "screen"),
        experiment(None, "victim", "clear", "screen", suspects=["member"]),
        experiment(None, "victim", "slower", "screen", suspects=["guilty", "bystander"]),
    ]
    rows = parsed(matrix.chart(report(experiments=experiments))).findall(".//tr[td]")
    cells = {row.findtext("th"): " ".join(row.find("td").itertext()) for row in rows}
    assert cells == {
        "guilty": "2.0x",
        "lucky": "clear",
        "member": "clear",
        "unsure": "2.0x unconfirmed",
    }


def test_the_map_of_128_sparse_cpus_tells_pools_apart():
    rows = lanes(cpu_map.chart(constructed.attach_128_cpus()))

    def filled(label):
        bars = [bar for bar in rows[label].iter("rect") if bar.get("class") != "empty"]
        return {bar.get("class") for bar in bars}, round(
            sum(share(bar, "width") for bar in bars) / 100 * 130
        )

    assert filled("free [128]") == ({"note"}, 128)
    assert filled("pinned [64]") == ({"warning"}, 64)
    assert filled("confined [127]") == ({"warning"}, 1)
    assert filled("escaped [2]") == ({"error"}, 2)


def test_the_timeline_marks_the_triggering_line():
    lane = lanes(timeline.chart(constructed.run()))["app.py:8 pinner.start()"]
    assert "error" in lane.get("class")
    assert share(lane.find("svg/circle"), "cx") == 25


def test_a_huge_page_stays_small_and_refers_to_nothing():
    page = render(constructed.scan(errors=1000, warnings=2000), "html")
    assert len(page) < 2_000_000
    assert "2,800 lower-ranked findings left out" in page
    assert not re.search(r"://|url\(|@import|<script", page)


def test_chromium_draws_the_page_light_and_dark(tmp_path):
    if not find_browser():
        missing("Chromium")
    page, picture = tmp_path / "report.html", tmp_path / "report.png"
    page.write_text(render(constructed.run(), "html"), encoding="utf-8")
    pictures = []
    for theme in ([], ["--dark"]):
        subprocess.run(
            [sys.executable, ROOT / "tools/screenshot.py", page, picture, *theme],
            check=True,
            timeout=120,
        )
        pictures.append(picture.read_bytes())
    assert pictures[0] != pictures[1]
    assert struct.unpack(">I", pictures[0][16:20]) == (1100,)

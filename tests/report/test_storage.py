import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import ROOT, doctor

from interferencedoctor import UsageError, load_report
from interferencedoctor.report import cache, storage
from interferencedoctor.report.schema import schema_text

TRAVELS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a bom": lambda text: text.encode("utf-16-be"),
    "fence": lambda text: f"```json\n{text}\n```\n".encode(),
    "fence on one line": lambda text: f"```{json.dumps(json.loads(text))}```".encode(),
    "post": lambda text: (
        f"It is slow:\r\n```\nlog\n```\n<details>\n\n~~~~\n{text}\n~~~~\nThanks {{me}}".encode(
            "utf-16"
        )
    ),
    "quoted": lambda text: "".join(
        f"> {line}\n" for line in f"```json\n{text}\n```".split("\n")
    ).encode(),
    "no-break spaces": lambda text: text.replace("\n  ", "\n\xa0\xa0").encode(),
}


@pytest.mark.parametrize("travel", TRAVELS)
def test_a_travelled_report_loads_as_the_clean_one(founding, travel):
    founding["findings"][0]["advice"] = ["naïve ``` [[[[ \\"]
    text = json.dumps(founding, indent=2, ensure_ascii=False)
    Path("clean.json").write_text(text, encoding="utf-8")
    Path("r.json").write_bytes(TRAVELS[travel](text))
    assert load_report("r.json") == load_report("clean.json")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("## Report", "not JSON"),
        ("[1, 2]", "other JSON"),
        ('{"name": "x"}', "other JSON"),
        ('{"schema_version": 3, "findings": 7}', "newer schema"),
        ('{"schema_version": 1, "verdict": "fou', "truncated"),
        ('```json\n{"schema_version": 1, "findings": [{}\n```', "truncated"),
        ('{"schema_version": 1, "verdict": "fine", "findings": []}', "verdict"),
        (
            '{"schema_version": 1, "verdict": "clear", "findings": [], "host": {"mask":'
            ' "0-99999999"}}',
            "mask",
        ),
        pytest.param('{"a":' * 100_000, "nested deeper", id="objects"),
        pytest.param("[" * 100_000, "nested deeper", id="arrays"),
    ],
)
def test_a_refusal_names_the_cause(text, cause):
    Path("r.json").write_text(text)
    with pytest.raises(UsageError, match=cause):
        load_report("r.json")


def test_size_is_limited_before_reading():
    with open("r.json", "wb") as file:
        file.truncate(1 << 33)
    result = doctor("report", "r.json")
    assert result.code == 2 and f"limit of {storage.LIMIT_MB} MB" in result.err


@settings(
    max_examples=60,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    database=None,
    derandomize=True,
)
@given(text=st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from('[]{}"\\\n1, ')))
def test_any_text_survives_saving(saved, text):
    report = load_report(saved(("spin:x", "note", {"title": text * 40})))
    Path("again.json").write_text(storage.dumps(report), encoding="ascii")
    assert load_report("again.json") == report


def test_a_path_that_is_not_utf8_can_be_loaded_again(saved):
    report = load_report(saved())
    report.environment.python = "caf\udce9/python"
    Path("again.json").write_text(storage.dumps(report))
    assert load_report("again.json").environment.python == "caf?/python"


def test_the_first_format_still_renders_and_unknown_fields_are_passed_over(founding):
    Path("r.json").write_text(json.dumps(founding | {"added_later": [1]}))
    result = doctor(
        "report", "r.json", "--format", "json", "-o", "r.md", "-o", "r.html", "-o", "r.xml"
    )
    assert result.code == 1 and list(result.report)[:3] == ["schema_version", "verdict", "findings"]
    assert all(
        "TVM_BIND_THREADS" in Path(f"r.{ending}").read_text() for ending in ("md", "html", "xml")
    )
    jsonschema.validate(result.report, json.loads(schema_text()))


def test_the_published_schema_is_current_and_fits_the_published_report():
    published = (ROOT / "reports" / "schema.json").read_text()
    assert json.loads(published) == json.loads(schema_text()), (
        "run tools/make_reports.py --schema-only"
    )
    report = storage.load(ROOT / "reports" / "tvm-opencv.json")
    jsonschema.validate(json.loads(storage.dumps(report)), json.loads(published))


def test_the_cache_keeps_the_last_twenty(saved):
    older = [load_report(saved(seed=seed)) for seed in range(25)]
    for report in older:
        cache.save(report)
    assert sorted(load_report(path).seed for path in cache.folder().iterdir()) == list(range(5, 25))
    assert doctor("report", "--format", "json").report["seed"] == 24


def test_saves_at_the_same_time_do_not_collide(saved):
    reports = [load_report(saved(seed=seed)) for seed in range(60)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(cache.save, reports))
    assert len({load_report(path).seed for path in cache.folder().iterdir()}) == cache.KEPT

from pathlib import Path

import pytest
from support import doctor


@pytest.fixture
def fleet(saved):
    """Five hosts with the fault and three with its cure. They also differ in harmless ways."""
    for index in range(8):
        cured, ratio = index >= 5, 1.9 + index / 10
        findings = (
            []
            if cured
            else [("affinity:tvm", "error", {"slowdown": {"ratio": ratio, "low": 1, "high": 3}})]
        )
        saved(
            *findings,
            name=f"fleet/{index}.json",
            host={
                "name": f"rack{index}",
                "mask": f"{index}-{index + 1}",
                "load": index,
                "quota": 1.5 if index == 7 else None,
            },
            environment={
                "variables": {"TVM_BIND_THREADS": "0", "TF_API_TOKEN": "s3cr3tvalue"}
                if cured
                else {},
                "libraries": [
                    {"name": "cv2", "title": "OpenCV", "version": "4.9" if index == 7 else "4.10"}
                ],
            },
        )
    return "fleet"


def test_alike_hosts_are_grouped_and_the_differences_named(fleet):
    result = doctor("compare", fleet, "--format", "json")
    groups, differences = (
        result.report["groups"],
        {difference["name"]: difference for difference in result.report["differences"]},
    )
    assert result.code == 0 and [len(group["reports"]) for group in groups] == [5, 2, 1]
    assert groups[0]["slowdowns"] == {"affinity:tvm": [1.9, pytest.approx(2.3)]}
    assert set(differences) == {
        "affinity:tvm",
        "CPU quota",
        "TVM_BIND_THREADS",
        "TF_API_TOKEN",
        "cv2",
        "verdict",
    }
    assert differences["affinity:tvm"]["tells_apart"] == ["TF_API_TOKEN", "TVM_BIND_THREADS"]
    assert differences["cv2"]["values"][1] == {"value": "4.9", "reports": 1, "groups": [3]}


def test_every_format_names_them_and_keeps_secrets(fleet):
    result = doctor("compare", Path(fleet).resolve(), "-o", "c.md", "--fail-on", "error")
    assert result.code == 1
    for text in (result.out, Path("c.md").read_text()):
        assert all(
            word in text
            for word in ("3 groups", "affinity:tvm", "TVM_BIND_THREADS", "4.9", "1.5", "7.json")
        )
        assert "s3cr3tvalue" not in text and str(Path.cwd()) not in text


def test_reports_that_agree(fleet):
    assert "all alike" in doctor("compare", "fleet/0.json", "fleet/1.json").out


def test_a_thousand_unlike_hosts_fit_an_issue(saved):
    for index in range(1000):
        environment = {"variables": {f"OMP_{index % 200}": "x" * 500 + str(index)}}
        saved(name=f"fleet/{index}.json", environment=environment, redacted=True)
    out = doctor("compare", "fleet", "--format", "markdown").out
    assert "1,000 reports in 1,000 groups" in out and len(out) < 65_536


def test_a_bad_file_is_named(fleet):
    assert "at least two" in doctor("compare", "fleet/0.json").err
    Path("fleet/3.json").write_text('{"schema_version": 1, ')
    result = doctor("compare", fleet)
    assert result.code == 3 and "7 reports" in result.out and "3.json is truncated" in result.out
    result = doctor("compare", "fleet/0.json", "fleet/3.json")
    assert result.code == 2 and "3.json is truncated" in result.err

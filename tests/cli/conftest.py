import json
from pathlib import Path

import pytest

# Written by a real scan with the first release. It is never regenerated: old reports must go on loading.
VERSION_1 = Path(__file__).parent.parent / "report" / "version-1" / "scan-of-four.json"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def founding():
    return json.loads(VERSION_1.read_text())


@pytest.fixture
def saved(tmp_path):
    """Writes a report of these findings, each given as (id, severity, other fields), and returns its path."""

    def save(*findings, name="r.json", **fields):
        entries = [
            {
                "id": id,
                "mechanism": id.split(":")[0],
                "culprit": id.split(":")[1],
                "severity": severity,
            }
            | more
            for id, severity, more in findings
        ]
        report = {
            "schema_version": 1,
            "verdict": "found" if findings else "clear",
            "findings": entries,
        } | fields
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps(report))
        return tmp_path / name

    return save

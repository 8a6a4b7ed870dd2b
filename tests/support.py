"""Runs the doctor as a user would, and finds the environments that `make test` builds."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
DOCTOR = str(Path(sys.executable).with_name("interference-doctor"))
TRACE_ONLY = "--verify, as far as its traced trial"  # in place of that option


def slow_but(values, *kept):
    """Return a test's parameters, of which `make test` takes only those kept."""
    return [
        value if value in kept else pytest.param(value, marks=pytest.mark.slow) for value in values
    ]


VERSIONS = slow_but([f"python3.{minor}" for minor in range(7, 14)], "python3.8", "python3.13")


# What a finding says when its state is plain and its timing was inconclusive.
_HARM_IN_DOUBT = {
    "The harm could not be measured",
    "The tail suffers; no loss of throughput was confirmed",
}


class CouldNotTell(Exception):
    """The doctor said so of the very thing that is asked. Only this gets a test another try."""


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def report(self):
        assert self.out.startswith("{"), self.err
        return json.loads(self.out)

    @property
    def errors(self):
        return [
            finding["id"] for finding in self.report["findings"] if finding["severity"] == "error"
        ]

    @property
    def runs(self):
        """The trials, but for those of the steps that are to reproduce a finding."""
        return [trial for trial in self.report["trials"] if trial.get("purpose") != "steps"]

    def finding(self, id):
        found = {finding["id"]: finding for finding in self.report["findings"]}
        doubted = [
            experiment["culprit"]
            for experiment in self.report["experiments"]
            if experiment["verdict"] == "inconclusive"
        ]
        unmeasured = id in found and _HARM_IN_DOUBT.intersection(found[id]["evidence"])
        if not self.errors and (
            unmeasured or (id not in found and id.partition(":")[2] in doubted)
        ):
            raise CouldNotTell(self.report["skipped"])
        assert id in found, (list(found), self.report["skipped"])
        return found[id]

    def assert_passes(self):
        assert self.errors == []
        if self.code == 3 and any(
            experiment["verdict"] == "inconclusive" for experiment in self.report["experiments"]
        ):
            raise CouldNotTell(self.report["skipped"])
        assert self.code == 0, self.report["skipped"]


def doctor(*arguments, env=None, cwd=None, prefix=(), stdin="", timeout=600):
    """`env` is added to our own variables; `prefix` is a command such as taskset."""
    start = [DOCTOR]
    if TRACE_ONLY in arguments:
        start = [sys.executable, ROOT / "tests" / "fixtures" / "trace_only.py"]
        arguments = ["--verify" if word == TRACE_ONLY else word for word in arguments]
    command = [str(word) for word in [*prefix, *start, *arguments]]
    variables = os.environ | {name: str(value) for name, value in (env or {}).items()}
    done = subprocess.run(
        command,
        env=variables,
        cwd=cwd,
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
    )
    return Result(done.returncode, done.stdout, done.stderr)


def missing(what):
    """In CI a missing library is a failure, not a skip."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not available here")


def environment(name):
    """The folder of one of the environments in tools/environments.py."""
    folder = ROOT / ".envs" / name
    if not (folder / "bin" / "python").exists():
        missing(f"the environment {name}")
    return folder

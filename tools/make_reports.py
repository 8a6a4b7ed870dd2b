"""Writes reports/: the JSON schema, and a real scan of TVM and OpenCV in each format.

`make reports` runs it.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import jsonschema  # type: ignore[import-untyped]

from interferencedoctor.report.schema import schema_text

ROOT = Path(__file__).resolve().parent.parent
REPORTS = ROOT / "reports"
DOCTOR = [sys.executable, "-m", "interferencedoctor"]


def scan(environment: Path) -> None:
    outputs = [f"--output=tvm-opencv.{suffix}" for suffix in ("json", "md", "html", "xml")]
    libraries = ["tvm", "cv2", "mkl", "numpy"]
    command = [*DOCTOR, "scan", *libraries, f"--python={environment.resolve()}", *outputs]
    variables = os.environ | {"COLUMNS": "80"}
    done = subprocess.run(
        [*command, "--fixes=fixes.sh", "--force"],
        cwd=REPORTS,
        env=variables,
        stdout=subprocess.PIPE,
    )
    if done.returncode != 1:
        sys.exit(f"the scan should have found the fault, but it exited with {done.returncode}")
    (REPORTS / "tvm-opencv.txt").write_bytes(done.stdout)
    jsonschema.validate(
        json.loads((REPORTS / "tvm-opencv.json").read_text()), json.loads(schema_text())
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--python", type=Path, default=ROOT / ".envs" / "demo", help="the environment to scan"
    )
    parser.add_argument("--schema-only", action="store_true", help="after a change to the model")
    options = parser.parse_args()
    (REPORTS / "schema.json").write_text(schema_text())
    if not options.schema_only:
        scan(options.python)


if __name__ == "__main__":
    main()

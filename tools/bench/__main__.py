"""Runs sections of the benchmark, and merges their rows into docs/benchmarks.json and .md."""

from __future__ import annotations

import argparse
import re
import signal
import sys
import tempfile
import time
from pathlib import Path

import msgspec
import psutil

from interferencedoctor.files import write_atomically
from interferencedoctor.platforms.machine import describe_host

from ..environments import ROOT
from .rig import Rig
from .sections import SECTIONS
from .table import Row

RESULTS = ROOT / "docs" / "benchmarks.json"
PAGE = ROOT / "docs" / "benchmarks.md"
_TABLE = re.compile(r"(?s)(?<=<!-- table -->\n).*(?=<!-- end of table -->)")


class Section(msgspec.Struct):
    hardware: str
    seconds: int
    stolen: float  # the share of CPU time that a hypervisor took meanwhile
    rows: list[Row]


def _hardware() -> str:
    host = describe_host()
    return f"{host.cpus} CPUs ({host.processor}), {host.memory_mb / 1024:.0f} GB, {host.system}"


def table(results: dict[str, Section]) -> str:
    """Return the results as a Markdown table, with notes on where they were measured."""
    measured = [name for name in SECTIONS if name in results]
    lines = ["| Section | Measure | Result | Target | Met |", "|---|---|---|---|---|"]
    for name in measured:
        for row in results[name].rows:
            met = {True: "yes", False: "**no**", None: ""}[row.met]
            lines.append(f"| {name} | {row.measure} | {row.result} | {row.target} | {met} |")
    hosts: dict[str, list[str]] = {}
    for name in measured:
        hosts.setdefault(results[name].hardware, []).append(name)
    stolen = ", ".join(f"{name} {results[name].stolen:.1%}" for name in measured)
    notes = [f"Measured on {hardware}: {', '.join(names)}." for hardware, names in hosts.items()]
    notes.append(f"CPU time taken by the hypervisor: {stolen}.")
    return "\n".join([*lines, "", *notes, ""])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.bench", description=__doc__)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"default: all of {', '.join(SECTIONS)}"
    )
    parser.add_argument(
        "--share", type=float, default=1, help="a trial with this share of the scans; saves nothing"
    )
    arguments = parser.parse_args()
    for unknown in set(arguments.sections) - SECTIONS.keys():
        parser.error(f"there is no section {unknown}; choose from {', '.join(SECTIONS)}")
    # A shell's background job ignores SIGINT, and a program that fails by it would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    saving = arguments.share == 1
    results: dict[str, Section] = {}
    if saving and RESULTS.exists():
        results = msgspec.json.decode(RESULTS.read_bytes(), type=dict[str, Section])
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder), arguments.share)
        for name in arguments.sections or SECTIONS:
            print(f"== {name}", file=sys.stderr)
            began = time.monotonic()
            psutil.cpu_times_percent()  # starts the interval that the next call covers
            rows = list(SECTIONS[name](rig))
            stolen = round(psutil.cpu_times_percent().steal / 100, 3)
            results[name] = Section(_hardware(), round(time.monotonic() - began), stolen, rows)
            if saving:
                encoded = msgspec.json.format(msgspec.json.encode(results))
                write_atomically(RESULTS, encoded.decode() + "\n")
                write_atomically(PAGE, _TABLE.sub(lambda _: table(results), PAGE.read_text()))
    print(table(results))


main()

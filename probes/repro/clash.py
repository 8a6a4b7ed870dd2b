from __future__ import annotations

import csv
import glob
import os
import sys

from .common import ARM, verdict
from .data import CURE, PACKAGES

child = None


def parent() -> int:
    """Python 3.7 has no importlib.metadata."""
    hashes: dict[str, set[str]] = {}
    for info in (path for folder in sys.path for path in glob.glob(glob.escape(folder) + "/*.dist-info")):
        if os.path.basename(info).partition("-")[0].lower().replace("_", "-") in PACKAGES:
            with open(os.path.join(info, "RECORD"), encoding="utf-8") as rows:
                for file, checksum, *_ in filter(None, csv.reader(rows)):
                    hashes.setdefault(file, set()).add(checksum)
    shared = sorted(file for file, versions in hashes.items() if len(versions - {""}) > 1)
    print(f"{len(shared)} files have two owners that disagree on their contents:", *shared[:5])
    if ARM == "fixed":
        print("This script changes no environment. Run this, and then the script again:", CURE)
    return verdict(bool(shared))

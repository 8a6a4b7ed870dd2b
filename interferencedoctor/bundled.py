"""Where the files that ship as data are: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent

PROBES = _ROOT / "probes"
START = PROBES / "start.py"
MECHANISM_PAGES = _ROOT / "docs" / "mechanisms"
# Starts each line that a probe means for us; a library may print to the same pipe before the probe
# starts.
MARK = b"@interference-doctor@"

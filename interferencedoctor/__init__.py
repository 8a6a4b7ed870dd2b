"""Finds which native library slows, hangs or crashes which in Python, and proves a cure."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import Finding, Fix, Report, UsageError, check, load_report, scan

__version__ = "0.1.0"
__all__ = ["Finding", "Fix", "Report", "UsageError", "check", "load_report", "scan"]


def __getattr__(name: str) -> Any:
    """Loads the API on first use, so that `--help` does not pay for it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import api

    return getattr(api, name)

"""Reports for people and for CI servers. Each format is a pure function of a Report."""

from collections.abc import Callable

from ...model.report import FailOn, Report
from . import html, junit, markdown

FORMATS: dict[str, Callable[[Report, FailOn], str]] = {
    "markdown": markdown.render,
    "html": html.render,
    "junit": junit.render,
}


def render(report: Report, format: str, fail_on: FailOn = "error") -> str:
    return FORMATS[format](report, fail_on)

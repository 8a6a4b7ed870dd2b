"""What one run cost and what it got done, whether it was observed or not."""

import math
import re

from ...model.failure import Failure
from ...model.metrics import Metrics, Work
from .attribution import Attribution
from .execution import Outcome
from .failures import is_among, uncaught_exceptions
from .journal import Journal
from .options import RunOptions
from .summaries import count_tests

_THOUSANDS_COMMA = re.compile(r",(?=\d{3}\b)")
_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def _figure(pattern: str, output: str) -> float | None:
    """Return the number in the pattern's last match, if it is above 0."""
    matches = list(re.finditer(pattern, output, re.MULTILINE))
    if not matches:
        return None
    last = matches[-1]
    text = next(filter(None, last.groups()), last[0])
    number = _NUMBER.search(_THOUSANDS_COMMA.sub("", text).replace(",", "."))
    if number and 0 < float(number[0]) < math.inf:
        return float(number[0])
    return None


def metrics_of(outcome: Outcome, options: RunOptions) -> Metrics:
    seconds = outcome.client.seconds if outcome.client else outcome.seconds
    figure = _figure(options.metric, outcome.errors) if options.metric else None
    return Metrics(
        seconds=round(seconds, 4),
        cpu=round(outcome.spent.cpu + outcome.usage.unwaited_cpu, 3),
        figure=figure,
        memory_mb=round(outcome.usage.memory_mb, 1),
        foreign=round(outcome.usage.foreign, 2),
        kernel=round(outcome.spent.kernel, 3),
        faults=outcome.spent.faults,
        pace=outcome.pace,
    )


def _ended_badly(outcome: Outcome, journal: Journal) -> bool:
    """Tell whether a child failed. One that the program itself ended by a signal did not."""
    code = outcome.exit_codes[journal.pid]
    if code == 0:
        return False
    if any(halt.pid == journal.pid for halt in outcome.halts):
        return True
    if any(event.uncaught and event.message for event in journal.all("exception")):
        return True
    # Any other death by a signal that the program did not send is among the halts.
    return code is not None and code > 0 and not journal.was_signalled


def work_of(outcome: Outcome) -> Work:
    """Count the tests and the Python children. `files` is left empty.

    The housekeeping processes of multiprocessing are no children here, nor are those that were
    still running when the program was stopped.
    """
    latest = {journal.pid: journal for journal in outcome.journals}
    passed = failed = 0
    for pid, journal in latest.items():
        if pid == outcome.pid or journal.start.helper or pid not in outcome.exit_codes:
            continue
        if _ended_badly(outcome, journal):
            failed += 1
        else:
            passed += 1
    tests = count_tests(f"{outcome.printed}\n{outcome.errors}")
    return Work(
        tests_passed=tests["passed"],
        tests_failed=tests["failed"],
        tests_skipped=tests["skipped"],
        children_passed=passed,
        children_failed=failed,
    )


def side_failures(run: Attribution, own: list[Failure]) -> list[Failure]:
    """Return the uncaught exceptions of threads and children that are not among `own`."""
    return [failure for failure in uncaught_exceptions(run) if not is_among(failure, own)]

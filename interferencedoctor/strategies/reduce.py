"""Finds a few lines that show a finding's fault by themselves.

It tries the imports alone, then the libraries' own calls, and then cuts the user's script down.
"""

import hashlib
from collections.abc import Callable

from msgspec.structs import replace

from ..engine.comparison import Comparison
from ..engine.engine import Engine
from ..engine.minimiser import minimise
from ..model.findings import Finding
from ..model.report import Report
from ..model.steps import MOST_LINES, Steps
from ..model.trial import PROGRAM
from ..report.reproduction.candidates import without_the_script
from ..report.reproduction.cutting import Script, Statement
from ..report.reproduction.of_program import lines_before, of_script
from ..report.reproduction.public_text import public_variables, public_wrapper
from ..rules import reproductions
from ..rules.experiments import HEALTHY

_MOST_FINDINGS = 3
_MOST_REPAIRS = 20  # statements that fail for want of the user's files and variables


def worth_reducing(report: Report) -> list[Finding]:
    """Return the faults, and a crash inside a library. A scan leaves its mere warnings alone."""
    found = []
    for finding in report.findings:
        is_asked_about = report.command != "scan" or report.thorough
        is_fault = finding.severity == "error" or (finding.severity == "warning" and is_asked_about)
        if is_fault or (finding.fails and finding.suspects and finding.stack):
            found.append(finding)
    return found[:_MOST_FINDINGS]


class Reduce:
    def __init__(
        self,
        engine: Engine,
        report: Report,
        pinned: Callable[[Steps], Steps],
        script: Callable[[], Script | None],
    ) -> None:
        """`pinned` gives steps their pins, and `script` is the user's, if it may be cut."""
        self._engine, self._record, self._report = engine, engine.record, report
        self._pinned, self._script = pinned, script

    def reduce(self, finding_id: str) -> None:
        finding = next(one for one in self._report.findings if one.id == finding_id)
        for steps in without_the_script(self._report, finding):
            is_allowed = steps.kind == "failure" or self._may_time()
            if is_allowed and not steps.probed and self._kept(self._named(steps)):
                return
        script = self._script()
        script = script and self._repaired(finding, script)
        if script:
            self._cut_down(finding, script)

    def _may_time(self) -> bool:
        """Plain `run` and `scan --quick` time nothing."""
        return any(trial.subject == PROGRAM or trial.blocks for trial in self._record.trials)

    def _steps(self, finding: Finding, script: Script) -> Steps | None:
        steps = of_script(self._report, finding, script)
        return steps and self._named(steps)

    def _named(self, steps: Steps) -> Steps:
        """Give steps the subject of their trials, so that the same lines are never run twice."""
        program = self._record.program
        wrapper = public_wrapper(program.command) if program else []
        steps = replace(steps, variables=public_variables(steps.variables), wrapper=wrapper)
        text = repr((steps.lines, steps.variables, steps.healthy))
        return replace(steps, subject=f"steps {hashlib.sha256(text.encode()).hexdigest()[:8]}")

    def _screen(self, steps: Steps) -> Comparison:
        """Run steps that should fail as they are, and others beside their healthy arm."""
        question = reproductions.question_of(self._record, steps)
        return self._engine.screen(question, () if steps.kind == "failure" else HEALTHY)

    def _may_show(self, steps: Steps | None) -> bool:
        if not steps or (steps.kind != "failure" and not steps.healthy):
            return False
        if steps.kind != "failure":
            return self._screen(steps).verdict == "better"
        if not reproductions.has_failed(steps, self._screen(steps)):
            return False
        question = reproductions.question_of(self._record, steps)
        return not steps.healthy or self._engine.screen(question, HEALTHY).verdict == "better"

    def _kept(self, steps: Steps | None) -> bool:
        """Keep the steps if they are short enough, and go on to show the fault."""
        if not steps or len(steps.lines) > MOST_LINES or not self._may_show(steps):
            return False
        if steps.kind == "failure":
            self._engine.run_once(reproductions.question_of(self._record, steps))
        elif reproductions.phase_of(self._record) == "confirm":
            question = reproductions.question_of(self._record, steps, "confirm")
            self._engine.confirm(question, [HEALTHY])
        if not reproductions.shows_fault(self._record, steps):
            return False
        longer = [other for other in self._record.steps if other.id == steps.id]
        self._record.steps = [other for other in self._record.steps if other not in longer]
        self._record.steps.append(self._pinned(steps))
        return True

    def _repaired(self, finding: Finding, script: Script) -> Script | None:
        """Cut each statement that raises before the fault can show."""
        for _ in range(_MOST_REPAIRS):
            steps = self._steps(finding, script)
            if not steps or self._may_show(steps):
                return script if steps else None
            trials = [one for one in self._record.trials if one.subject == steps.subject]
            failure = next((one.failure for one in trials if not one.interventions), None)
            if not failure or not failure.exact_location:
                return None
            statement = script.statement_on(failure.exact_location.line - lines_before(finding))
            if not statement:
                return None
            script = script.without([statement])
        return None

    def _cut_down(self, finding: Finding, script: Script) -> None:
        """Cut the top level first, and then each deeper one. Timed steps need only be short."""
        steps = self._steps(finding, script)
        if self._kept(steps) and steps and steps.kind != "failure":
            return
        for level in script.by_depth():
            left = [statement for statement in level if statement in script.statements]
            shorter = self._fewest(finding, script, left) if left else script
            if shorter.statements != script.statements:
                script = shorter
                self._kept(self._steps(finding, script))

    def _fewest(self, finding: Finding, script: Script, level: list[Statement]) -> Script:
        def with_only(kept: list[Statement]) -> Script:
            return script.without(set(level) - set(kept))

        def shows_fault(kept: list[Statement]) -> bool:
            return self._may_show(self._steps(finding, with_only(kept)))

        return with_only([] if shows_fault([]) else minimise(level, shows_fault))

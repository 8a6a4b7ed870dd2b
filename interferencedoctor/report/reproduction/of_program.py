"""The steps for a finding in the user's program.

They are the program itself if it is short, else the lines that start it.
"""

import ast
import posixpath
import re
import textwrap

from ...model.costs import Program
from ...model.findings import Finding, Fix
from ...model.report import Report
from ...words import one_line
from .steps import MOST_LINES, STATE_EXPRESSIONS, Arm, Steps, outcomes, pins, usable_fixes

_STATES = {"float-mode": "float", "affinity": "mask"}
_REDACTED = re.compile(r"<(secret|hidden|user|host|python|doctor)>|\.\.\./|~/")
_SERVER_START = 2  # seconds, beyond the time that the whole watch took


def _words(lines: list[str]) -> set[str]:
    return set(re.findall(r"\w+", "\n".join(lines)))


def _quoted(report: Report, finding: Finding) -> list[str]:
    """Return the program's lines that the finding is about, as comments."""
    watched = report.watch.failures if report.watch else []
    sources = {line.location: line.source for line in report.lines}
    for failure in report.failures:
        if failure.location:
            sources[failure.location] = failure.step
    for watched_failure in watched:
        if watched_failure.location:
            sources[watched_failure.location] = watched_failure.step
    places = [finding.location]
    if finding.measurements:
        places.append(finding.measurements[0].location)
    if watched and finding.fails:
        places.append(watched[0].location)
    return [
        one_line(f"# {where}: {sources[where]}")
        for where in dict.fromkeys(places)
        if where in sources
    ]


def _in_python(command: list[str]) -> list[str]:
    """Return lines that run a script or a module in this process, or none for another command."""
    if command[0] == "-m":
        start = f'runpy.run_module({command[1]!r}, run_name="__main__", alter_sys=True)'
        return ["import runpy, sys", f"sys.argv = {command[1:]!r}", start]
    if command[0].endswith(".py"):
        return [
            "import runpy, sys",
            f"sys.argv = {command!r}",
            f'runpy.run_path({command[0]!r}, run_name="__main__")',
        ]
    return []


def _in_process_of_its_own(program: Program, command: list[str]) -> list[str]:
    words = repr(command)
    if command[0] in ("-m", "-c") or command[0].endswith(".py"):
        words = f"[sys.executable, *{words}]"
    elif command[0].endswith(".ipynb"):
        words = f'[sys.executable, "-m", "jupyter", "execute", {command[0]!r}]'
    elif command[0].endswith(".sh") and "/" not in command[0]:
        words = repr(["bash", *command])
    if not program.load:
        return ["import subprocess, sys", f"subprocess.run({words}, check=True)"]
    return [
        "import subprocess, sys, time",
        f"server = subprocess.Popen({words})",
        f"time.sleep({_SERVER_START + min(round(program.seconds), 20)})",
        f"subprocess.run({program.load!r}, shell=True, check=True)",
    ]


class _Writer:
    def __init__(self, report: Report, program: Program, finding: Finding) -> None:
        self._program = program
        self._comments = _quoted(report, finding)
        self._source = dict(zip(program.source_lines, program.source))
        arguments = program.command[2 if program.command[0] == "-c" else 1 :]
        self._start = ["import sys", f"sys.argv[1:] = {arguments!r}"] if arguments else []
        is_in_process = not program.load and (self._source or _in_python(program.command))
        self.state = ""  # an expression for the state that the finding changes
        if finding.mechanism in _STATES and is_in_process and not finding.fails:
            self.state = STATE_EXPRESSIONS[_STATES[finding.mechanism]]
        self._checks = bool(program.check and finding.fails)
        is_whole = (
            not program.load
            and not self._checks
            and not _REDACTED.search("\n".join(program.source))
        )
        if not is_whole or len(self._with_state_check(self._start + program.source)) > MOST_LINES:
            self._source = {}

    def _with_state_check(self, lines: list[str]) -> list[str]:
        """Surround the lines with a check that they leave the state as it was."""
        if not self.state:
            return lines
        imports = ["import os"] if "os." in self.state else []
        return [*imports, f"before = {self.state}", *lines, f"assert {self.state} == before"]

    def _started(self, command: list[str]) -> list[str]:
        if self.state:
            start = _in_python(command)
            return [
                *start[:-1],
                "import contextlib",
                f"with contextlib.suppress(SystemExit): {start[-1]}",
            ]
        lines = _in_process_of_its_own(self._program, command)
        if self._checks:
            lines.append(f"subprocess.run({self._program.check!r}, shell=True, check=True)")
        return lines

    def lines(self) -> list[str]:
        if self._source:
            return self._with_state_check(self._start + list(self._source.values()))
        return self._comments + self._with_state_check(self._started(self._program.command))

    def _without(self, packages: list[str]) -> list[str] | None:
        """Return the source without the packages' imports, or None if it uses them."""
        imports = re.compile(rf"(import|from) ({'|'.join(map(re.escape, packages))})\b[\w. ]*$")
        dropped = [line for line in self._source.values() if imports.match(line)]
        kept = [line for line in self._source.values() if line not in dropped]
        names = _words(dropped) - {"import", "from", "as"}
        return kept if dropped and names.isdisjoint(_words(kept)) else None

    def _with_code(self, fix: Fix) -> list[str] | None:
        """Return the source with a fix that belongs in the middle of it, or None if it cannot."""
        numbers, lines = list(self._source), list(self._source.values())
        try:
            statements = [
                node for node in ast.walk(ast.parse("\n".join(lines))) if isinstance(node, ast.stmt)
            ]
        except SyntaxError:
            return None
        for step in statements:
            if not fix.after_line or not step.end_lineno:
                continue
            if numbers[step.lineno - 1] == fix.after_line.line:
                lines.insert(step.end_lineno, textwrap.indent(fix.then, " " * step.col_offset))
                return [*fix.first.splitlines(), *lines]
        return None

    def cured(self, fix: Fix) -> Arm | None:
        """Return the steps with the fix applied, or None if no script can apply it."""
        if fix.edits:
            return None
        if fix.then or fix.postponed:
            edited = self._without(fix.postponed) if fix.postponed else self._with_code(fix)
            if not edited:
                return None
            return Arm(self._with_state_check(self._start + edited), fix.env)
        if self._source or self.state:
            if self._source:
                body = self._start + list(self._source.values())
            else:
                body = self._started(self._program.command)
            return Arm(self._with_state_check([*fix.first.splitlines(), *body]), fix.env)
        command = [word for word in self._program.command if word not in fix.dropped]
        return Arm(self._started(command), fix.env, fix.first)


def _first_cure(writer: _Writer, finding: Finding) -> tuple[Fix | None, Arm | None]:
    """Return the first fix that a script can apply, and the steps with it."""
    for fix in usable_fixes(finding):
        if cured := writer.cured(fix):
            return fix, cured
    return None, None


def steps(report: Report, program: Program, finding: Finding) -> Steps | None:
    if not program.command or (finding.mechanism == "thread-count" and not finding.measurements):
        return None
    writer = _Writer(report, program, finding)
    fix, cured = _first_cure(writer, finding)
    if finding.mechanism == "package-version":
        fix, cured = next(iter(finding.fixes), None), None
    message = report.failures[0].message if finding.fails and report.failures else ""
    expected, actual = outcomes(finding, message)
    involved = list(filter(None, [finding.culprit, *finding.victims, *finding.suspects]))
    return Steps(
        kind="failure" if finding.fails or writer.state else "whole",
        lines=writer.lines(),
        variables=dict(report.environment.variables),
        expected=expected,
        actual=actual,
        pins=pins(report.environment, involved, all_of_it=True),
        cured=cured,
        fix=fix,
        folder=posixpath.dirname(program.command[0]) if program.command[0].endswith(".py") else "",
    )

"""The steps for a finding in the user's program: the program itself if it is short, else the lines that start it."""

import ast
import posixpath
import re
import textwrap

from ...model.costs import Program
from ...model.findings import Finding, Fix
from ...model.report import Report
from ...words import one_line
from .steps import LOOKS, MOST_LINES, Arm, Steps, outcomes, pins, usable_fixes

_STATES = {"float-mode": "float", "affinity": "mask"}
_REDACTED = re.compile(r"<(secret|hidden|user|host|python|doctor)>|\.\.\./|~/")
_SERVER_START = 2  # seconds, beyond the time that the whole watch took


def _words(lines: list[str]) -> set[str]:
    return set(re.findall(r"\w+", "\n".join(lines)))


def _quoted(report: Report, finding: Finding) -> list[str]:
    """The lines that matter, as comments."""
    sources = {line.location: line.source for line in report.lines}
    sources |= {each.location: each.step for each in report.failures if each.location}
    places = [finding.location, *(each.location for each in finding.measurements[:1])]
    places += (
        [ending.location for ending in report.watch.failures[:1]]
        if report.watch and finding.fails
        else []
    )
    sources |= {
        each.location: each.step
        for each in (report.watch.failures if report.watch else ())
        if each.location
    }
    return [
        one_line(f"# {where}: {sources[where]}")
        for where in dict.fromkeys(places)
        if where in sources
    ]


def _in_python(command: list[str]) -> list[str]:
    """Nothing unless the program is a script or a module."""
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
        self._program, self._comments = program, _quoted(report, finding)
        self._source = dict(zip(program.source_lines, program.source))
        arguments = program.command[2 if program.command[0] == "-c" else 1 :]
        self._start = ["import sys", f"sys.argv[1:] = {arguments!r}"] if arguments else []
        is_in_process = not program.load and (self._source or _in_python(program.command))
        has_look = finding.mechanism in _STATES and is_in_process and not finding.fails
        self.look = LOOKS[_STATES[finding.mechanism]] if has_look else ""
        self._checks = bool(program.check and finding.fails)
        is_whole = (
            not program.load
            and not self._checks
            and not _REDACTED.search("\n".join(program.source))
        )
        if not is_whole or len(self._looking(self._start + program.source)) > MOST_LINES:
            self._source = {}

    def _looking(self, lines: list[str]) -> list[str]:
        if not self.look:
            return lines
        return [
            *["import os"] * ("os." in self.look),
            f"before = {self.look}",
            *lines,
            f"assert {self.look} == before",
        ]

    def _started(self, command: list[str]) -> list[str]:
        if self.look:
            start = _in_python(command)
            return [
                *start[:-1],
                "import contextlib",
                f"with contextlib.suppress(SystemExit): {start[-1]}",
            ]
        check = [f"subprocess.run({self._program.check!r}, shell=True, check=True)"] * self._checks
        return _in_process_of_its_own(self._program, command) + check

    def lines(self) -> list[str]:
        if self._source:
            return self._looking(self._start + list(self._source.values()))
        return self._comments + self._looking(self._started(self._program.command))

    def _without(self, packages: list[str]) -> list[str] | None:
        """The source without their imports, if it makes no use of them."""
        imports = re.compile(rf"(import|from) ({'|'.join(map(re.escape, packages))})\b[\w. ]*$")
        dropped = [line for line in self._source.values() if imports.match(line)]
        kept = [line for line in self._source.values() if line not in dropped]
        names = _words(dropped) - {"import", "from", "as"}
        return kept if dropped and names.isdisjoint(_words(kept)) else None

    def _with_code(self, fix: Fix) -> list[str] | None:
        """The source, for a fix that belongs in the midst of it."""
        numbers, lines = list(self._source), list(self._source.values())
        try:
            statements = [
                node for node in ast.walk(ast.parse("\n".join(lines))) if isinstance(node, ast.stmt)
            ]
        except SyntaxError:
            return None
        for step in statements:
            if (
                fix.after_line
                and step.end_lineno
                and numbers[step.lineno - 1] == fix.after_line.line
            ):
                lines.insert(step.end_lineno, textwrap.indent(fix.then, " " * step.col_offset))
                return [*fix.first.splitlines(), *lines]
        return None

    def cured(self, fix: Fix) -> Arm | None:
        """Null for one that no script can apply."""
        if fix.then or fix.postponed:
            edited = self._without(fix.postponed) if fix.postponed else self._with_code(fix)
            return Arm(self._looking(self._start + edited), fix.env) if edited else None
        if self._source or self.look:
            body = (
                self._start + list(self._source.values())
                if self._source
                else self._started(self._program.command)
            )
            return Arm(self._looking([*fix.first.splitlines(), *body]), fix.env)
        command = [word for word in self._program.command if word not in fix.dropped]
        return Arm(self._started(command), fix.env, fix.first)


def steps(report: Report, program: Program, finding: Finding) -> Steps | None:
    if not program.command or (finding.mechanism == "thread-count" and not finding.measurements):
        return None
    writer = _Writer(report, program, finding)
    arms = ((fix, writer.cured(fix)) for fix in usable_fixes(finding))
    fix, cured = next(((fix, arm) for fix, arm in arms if arm), (None, None))
    if finding.mechanism == "package-version":
        fix, cured = next(iter(finding.fixes), None), None
    message = report.failures[0].message if finding.fails and report.failures else ""
    expected, actual = outcomes(finding, message)
    involved = list(filter(None, [finding.culprit, *finding.victims, *finding.suspects]))
    return Steps(
        kind="failure" if finding.fails or writer.look else "whole",
        lines=writer.lines(),
        variables=dict(report.environment.variables),
        expected=expected,
        actual=actual,
        pins=pins(report.environment, involved, all_of_it=True),
        cured=cured,
        fix=fix,
        folder=posixpath.dirname(program.command[0]) if program.command[0].endswith(".py") else "",
    )

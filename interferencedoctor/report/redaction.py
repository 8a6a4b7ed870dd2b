"""Makes a whole report safe to paste.

Every format is rendered from the result, so none can forget to redact.
"""

import functools
import re
import shlex
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, astuple, replace

from ..interventions import ClearVariable
from ..model.base import Location
from ..model.costs import Line, Program
from ..model.coverage import Miss
from ..model.failure import Failure
from ..model.findings import ExplainedFailure, Finding, Fix
from ..model.host import Environment, Host, Library, runtime_variables
from ..model.observations import Change
from ..model.profile import Profile, Row
from ..model.report import Report
from ..model.searches import PackageDifference
from ..model.steps import Steps
from ..model.timing import Block
from ..model.watch import Hit, Pool, Process, Site, Window
from . import command_lines, fix_text, literals, secrets, urls
from .error_text import QuotedErrors, Scrubber
from .harmless import HIDDEN
from .identity import Identity
from .plain_words import is_plain
from .private_values import PrivateValues, shown_value

_ONLY_FIGURES = (Block, Hit, Window)
# Fields that programs read. Replacing a mere word in one would break a gate, a fix or a script.
_EXACT = {
    "id", "mechanism", "severity", "verdict", "status", "kind", "pattern", "stage", "context",
    "could_hide", "culprit", "victim", "victims", "suspects", "owner", "library", "libraries",
    "after_library", "loaded_by", "chain", "working_order", "cures", "remains", "work",
    "culprit_work", "watch", "subject", "mask", "reach", "package", "packages", "version",
    "tool_version", "created", "requirements", "code", "env", "command", "first", "then", "purpose",
    "planned", "done", "stopped", "cause", "mode", "phase", "lines", "used", "module", "imported",
    "imported_first", "sets", "variants", "examples", "submodules", "postponed", "called", "lender",
    "lender_version", "pins", "order", "guilty", "companions", "pinned", "metric", "releases",
    "symptom", "good", "bad", "side", "variable", "value", "setting", "problem", "route",
    "installer", "to", "specifier", "replaces", "variables", "brought_by", "reads", "optional_to",
    "tracker", "unpinned", "probed", "wastes", "minimises", "activity", "vectors", "build",
}  # fmt: skip
# Fields that hold the words of an exception, a runtime, a tool or the system.
_ERROR_TEXT = {"message", "said", "detail", "unread", "files"}


def _error_texts(value: object, is_error_text: bool = False) -> Iterator[str]:
    """Yield every text from outside that a part of a report holds."""
    match value:
        case str() if is_error_text:
            yield value
        case list() | tuple():
            for item in value:
                yield from _error_texts(item, is_error_text)
        case Library() | Profile(format="line_profiler"):  # a probe's own words, and source
            return
        case Struct() if not isinstance(value, _ONLY_FIGURES):
            for name, item in asdict(value).items():
                yield from _error_texts(item, name in _ERROR_TEXT)


def _sources(value: object) -> Iterator[str]:
    """Yield every line of the user's source that a part of a report holds."""
    match value:
        case list() | tuple():
            for item in value:
                yield from _sources(item)
        case Site() | Line():
            yield value.source
        case Process():
            yield value.fork_source
        case Library():
            yield from value.imports
        case Row(group=group) if group:
            yield value.name
        case Change() | Pool() | ExplainedFailure() if value.location:
            yield value.step
        case Failure(phase="program"):
            yield value.step
        case Finding() if value.location:
            yield value.trigger
        case Struct() if not isinstance(value, _ONLY_FIGURES):
            yield from _sources(astuple(value))


def _public_names(report: Report) -> set[str]:
    """Return the libraries with their packages and versions, and the program's own modules."""
    environment = report.environment
    names: set[str | None] = {
        *environment.requirements,
        *environment.requirements.values(),
        environment.version,
    }
    for library in environment.libraries:
        names.update(
            [library.name, library.module, library.title, library.package, library.version]
        )
    for runtime in environment.runtimes:
        names.add(runtime.version)
    if report.bisection:
        for move in report.bisection.moves:
            names.update([move.name, move.good, move.bad])
    for line in report.lines:
        names.update(re.split(r"[/\\]", line.location.file.removesuffix(".py")))
    if report.watch:
        for site in report.watch.sites:
            names.update(module.partition(".")[0] for module in site.imports)
    return set(filter(None, names))


def _symbols(report: Report) -> set[str]:
    """Return the functions in the report's stacks and bindings, which a message may name too."""
    symbols = {symbol for binding in report.bindings for symbol in binding.symbols}
    for failure in report.failures:
        for frame in failure.stack:
            symbols.update(re.findall(r"\w+_\w+", frame.partition(" (")[0]))
    return symbols


class _Walker:
    """Redacts what can be told from a report alone: its error text and its URLs."""

    def __init__(self, errors: QuotedErrors) -> None:
        self._errors = errors
        self._text = functools.cache(self._redacted_text)

    def _redacted_text(self, text: str, exact: bool) -> str:
        return text if exact else urls.hide(self._errors.hidden_in(text))

    def walk(self, value: Any, exact: bool = False) -> Any:
        if isinstance(value, str):
            shown = self._text(value, exact)
            # msgspec knows a default that it may omit by its identity.
            return value if shown == value else shown
        if isinstance(value, (list, tuple)):
            return type(value)(self.walk(item, exact) for item in value)
        if isinstance(value, dict):
            # Keys are ids and names, but for those of `Program.stacks`.
            return {self._text(key, True): self.walk(item, exact) for key, item in value.items()}
        if isinstance(value, Struct) and not isinstance(value, _ONLY_FIGURES):
            fields = {name: self.walk(item, name in _EXACT) for name, item in asdict(value).items()}
            part = replace(value, **fields | self._particular(value, fields))
            return fix_text.with_place_for_line(part) if isinstance(part, Fix) else part
        return value

    def _particular(self, part: Struct, fields: dict[str, Any]) -> dict[str, Any]:
        return {}


class _Redactor(_Walker):
    """Also redacts source, command lines, variables, and all that tells whose machine it is."""

    def __init__(self, report: Report) -> None:
        environment = report.environment
        program = report.program or Program(command=[])
        libraries: set[str] = set()
        for library in environment.libraries:
            libraries.update([library.name, library.title, library.package or ""])
        self._identity = Identity(environment.prefixes, report.host.name, libraries)
        self._modules = _public_names(report)
        fixes = [fix for finding in report.findings for fix in finding.fixes]
        self._variable_names = {name: name for fix in fixes for name in fix.env}
        sources = {*_sources(report), *program.source}
        self._quotes = literals.Quotes(sources, self._modules)
        self._commands = self._command_lines(program)
        self._values = PrivateValues(report, sources, self._modules)
        scrubber = Scrubber(self._modules | _symbols(report), self._values.in_errors)
        super().__init__(QuotedErrors(map(self._prepared, _error_texts(report)), scrubber))

    def _options(self, program: Program) -> list[str]:
        """Return the doctor's own options, with the commands of --load and --check redacted."""
        shown = []
        for word in program.options:
            if word and word in (program.load, program.check):
                word = command_lines.hide_in_shell(word, self._modules)
            shown.append(word)
        return shown

    def _command_lines(self, program: Program) -> dict[str, str]:
        """Map each command line, as advice spells it, to its redacted form."""
        command = command_lines.hide(program.command, self._modules)
        pairs = [(program.options, self._options(program)), (program.command, command)]
        return {shlex.join(words): shlex.join(shown) for words, shown in pairs if words != shown}

    def _without_quotes(self, text: str) -> str:
        for line, shown in self._commands.items():
            text = text.replace(line, shown)
        return self._quotes.hidden_in(text)

    def _prepared(self, text: str) -> str:
        """Prepare a text for the rules for error text. A secret goes first, while it is whole."""
        text = self._values.long_secrets.sub(secrets.SECRET, self._without_quotes(text))
        return self._identity.without_folders(self._values.with_paths.sub(HIDDEN, text))

    def _exact(self, text: str) -> str:
        return self._identity.without_folders(self._values.long_secrets.sub(secrets.SECRET, text))

    def _redacted_text(self, text: str, exact: bool) -> str:
        if exact:
            return self._exact(self._without_quotes(text))
        text = super()._redacted_text(self._prepared(text), exact)
        text = secrets.scrub(self._values.secrets.sub(secrets.SECRET, text))
        return self._identity.without_names(self._values.hidden.sub(HIDDEN, text))

    def _particular(self, part: Struct, fields: dict[str, Any]) -> dict[str, Any]:
        """Return the fields that need more, or less, than the rule for text.

        `fields` has had that rule.
        """
        match part:
            case Host():
                return {"name": ""}
            case Library() | PackageDifference():
                return {"name": part.name}
            case ClearVariable():
                return {"variable": self._cleared(part.variable)}
            case Miss():
                return {"check": part.check}
            case Location():
                return {"file": fields["file"].removeprefix(".../")}
            case Environment():
                variables = {}
                for name, value in runtime_variables(part.variables).items():
                    variables[name] = self._variable(name, value)
                return {"variables": variables}
            case Change(kind="variable"):
                return {
                    "before": self._variable(part.subject, part.before),
                    "after": self._variable(part.subject, part.after),
                }
            case Change(kind="mask" | "escape" | "count"):
                return {"before": part.before, "after": part.after}
            case Program():
                return self._of_program(part, fields)
            case Steps():
                return self._of_steps(part, fields)
            case Fix():
                return self._of_fix(part, fields)
            case Profile(format="line_profiler"):
                return {"unread": [literals.hide(line, self._modules) for line in fields["unread"]]}
        return {}

    def _cleared(self, name: str) -> str:
        """Return a number for the name of a variable that trials unset, unless a fix needs it."""
        return self._variable_names.setdefault(name, f"<variable {len(self._variable_names)}>")

    def _variable(self, name: str, value: str | None) -> str | None:
        if not value:
            return value
        return self._text(shown_value(name, value) or "", False)

    def _shell_line(self, line: str | None) -> str | None:
        if not line:
            return line
        return command_lines.hide_in_shell(line, self._modules)

    def _of_fix(self, fix: Fix, fields: dict[str, Any]) -> dict[str, Any]:
        """Keep the text of a fix whole, but for private strings copied from the user's line."""
        shown = {"note": self._exact(fix.note), "code": fields["code"]}
        if fix.first != self._without_quotes(fix.first):
            shown["first"] = self._exact(literals.for_pasting(fix.first, self._is_private))
            shown["code"] = fields["code"].replace(fields["first"], shown["first"])
        return shown

    def _of_steps(self, steps: Steps, fields: dict[str, Any]) -> dict[str, Any]:
        """Keep the lines as they were run, with nothing private in them. A fix's are redacted."""
        kept = {"lines": steps.lines, "wrapper": steps.wrapper}
        if not steps.cured:
            return kept
        pairs = zip(steps.cured.lines, fields["cured"].lines)
        cured = [line if line in steps.lines else redacted for line, redacted in pairs]
        return {**kept, "cured": replace(fields["cured"], lines=cured)}

    def _is_private(self, string: str) -> bool:
        is_known = self._values.secrets.search(string) or self._values.hidden.search(string)
        return bool(is_known) or not (is_plain(string) or string in self._modules)

    def _of_program(self, program: Program, fields: dict[str, Any]) -> dict[str, Any]:
        source = []
        if program.source:
            source = literals.hide("\n".join(program.source), self._modules).split("\n")
        shown = {
            "command": command_lines.hide(program.command, self._modules),
            "options": self._options(program),
            "load": self._shell_line(program.load),
            "check": self._shell_line(program.check),
            "source": source,
        }
        stacks = {self._text(name, False): stack for name, stack in fields["stacks"].items()}
        return {**self.walk(shown), "stacks": stacks}


def redact(report: Report) -> Report:
    """Return the report as it may be published. Redacting it again changes nothing, anywhere.

    An earlier release let more of its error text through, so that is scrubbed even in a redacted
    report.
    """
    if report.redacted:
        scrubber = Scrubber(_public_names(report) | _symbols(report))
        walker = _Walker(QuotedErrors(_error_texts(report), scrubber))
    else:
        walker = _Redactor(report)
    redacted: Report = walker.walk(report)
    return replace(redacted, redacted=True)

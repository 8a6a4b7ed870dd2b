"""Collects the values of the user's variables, arguments and strings, to hide them anywhere."""

import contextlib
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from ..model.costs import Program
from ..model.host import runtime_variables
from ..model.report import Report
from ..words import file_name
from . import command_lines, evidence, harmless, literals, secrets
from .harmless import HIDDEN
from .identity import is_common

Variable = tuple[str, str | None]
_SHELL_ASSIGNMENT = re.compile(r"""(?<![\w-])([A-Za-z_]\w*)=(?:"([^"]*)"|'([^']*)'|([^\s;&|]*))""")
_SCRIPT_START = 1 << 16  # letters


def _alternatives(values: Iterable[str]) -> str:
    """Return a pattern for any of the values. A short one counts only as a whole word."""
    spellings = {spelling for value in values for spelling in (value, repr(value)[1:-1])}
    patterns = []
    for spelling in sorted(spellings, key=lambda spelling: (-len(spelling), spelling)):
        if len(spelling) >= 8:
            patterns.append(re.escape(spelling))
        else:
            patterns.append(rf"(?<!\w){re.escape(spelling)}(?!\w)")
    return "|".join(patterns) or "(?!)"


def _is_telling(value: str) -> bool:
    """Tell whether a value is rare enough to be looked for in all text."""
    return (
        len(value.strip()) >= 4
        and not is_common(value)
        and value.lower() not in ("true", "false", "none")
    )


def _is_token(value: str) -> bool:
    """Tell whether a hidden string is odd enough to be hidden in every sentence.

    A mere word must stay.
    """
    if len(value) < 8 or " " in value or harmless.is_file_name(file_name(value)):
        return False
    is_mixed = re.search(r"\d.*[A-Za-z]|[A-Za-z].*\d|[=@;]", value)
    return bool(is_mixed) or (len(value) >= 16 and value.isalpha())


def shown_value(name: str, value: str | None) -> str | None:
    """Return what a report shows of a variable."""
    if not value:
        return value
    if secrets.is_secret_name(name):
        return secrets.SECRET
    return value if harmless.is_value_of(name, value) else HIDDEN


def _set_by(words: Sequence[str]) -> Iterator[Variable]:
    """Yield the variables that a command sets: by `env`, in `sh -c`, or in a shell script."""
    for word in words:
        name, _, value = word.partition("=")
        if name.isidentifier():
            yield name, value
        if word.endswith((".sh", ".bash")) and os.path.isfile(word):
            with (
                contextlib.suppress(OSError),
                open(word, encoding="utf-8", errors="replace") as script,
            ):
                for name, *spellings in _SHELL_ASSIGNMENT.findall(script.read(_SCRIPT_START)):
                    yield name, "".join(spellings)


def _hidden_arguments(words: Sequence[str], names: Collection[str]) -> Iterator[str]:
    for word, shown in zip(words, command_lines.hide(words, names)):
        if shown.endswith(HIDDEN):
            yield word[len(shown) - len(HIDDEN) :]


class PrivateValues:
    def __init__(self, report: Report, sources: Iterable[str], names: Collection[str]) -> None:
        """Build the patterns that find the report's private values.

        `sources` are the user's lines that the report quotes. `names` are its libraries, modules
        and versions.
        """
        self._names = names
        program = report.program or Program(command=[])
        commands = [
            program.command,
            *(command_lines.words_of(line or "") for line in (program.load, program.check)),
        ]
        recorded: list[Variable] = list(runtime_variables(report.environment.variables).items())
        for change in report.changes:
            if change.kind == "variable":
                recorded += [(change.subject, change.before), (change.subject, change.after)]
        variables = [*recorded, *report.environment.variables.items(), *os.environ.items()]

        secret: set[str] = set()
        arguments: set[str] = set()
        for words in map(command_lines.all_words, commands):
            variables += _set_by(words)
            secret.update(secrets.in_command(words))
            arguments.update(_hidden_arguments(words, names))
        secret.update(secrets.in_variables(variables))

        hidden = {value for name, value in recorded if value and shown_value(name, value) == HIDDEN}
        hidden.update(filter(_is_token, arguments))
        for source in sources:
            shown = literals.hide(source, names)
            hidden.update(
                text for text in literals.contents(source) if _is_token(text) and text not in shown
            )

        # Only error text loses every variable and argument: the doctor's own sentences quote none
        # of them.
        others = set(arguments)
        for name, value in variables:
            if value and not harmless.is_value_of(name, value):
                others.add(value)
        others = {value for value in others if not evidence.is_evidence(value, names)}
        codes = {value for value in secret | arguments if value.isdigit() and len(value) >= 4}
        secret, hidden = self._worth_hiding(secret), self._worth_hiding(hidden)
        self.secrets = re.compile(_alternatives(secret))
        self.long_secrets = re.compile(_alternatives(value for value in secret if len(value) >= 8))
        self.hidden = re.compile(_alternatives(hidden))
        in_errors = hidden | codes | self._worth_hiding(others)
        # Folders are taken out of a text before its values are, which would leave the end of one
        # with a slash.
        self.with_paths = re.compile(
            _alternatives(value for value in in_errors if re.search(r"^[^/]+/", value))
        )
        self.in_errors = re.compile(
            f"(?P<secret>{self.secrets.pattern})|{_alternatives(in_errors)}"
        )

    def _worth_hiding(self, values: set[str]) -> set[str]:
        """Leave out the values that are common or public.

        A variable that holds a version or a library's name hides neither.
        """
        kept = set()
        for value in values:
            is_public = (
                value in self._names or harmless.is_version(value) or harmless.is_setting(value)
            )
            if _is_telling(value) and not is_public:
                kept.add(value)
        return kept

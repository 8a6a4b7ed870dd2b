"""Redacts error messages. Only plain words, numbers, libraries, symbols and versions are shown.

A message is marked letter by letter, so that a sentence which quotes only its start hides the same
letters.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby

from . import evidence, harmless, secrets, urls
from .harmless import HIDDEN
from .plain_words import is_plain
from .secrets import SECRET

Span = tuple[int, int]
_LEAST_QUOTED = 20  # letters; no sentence cuts a message shorter
_CONTEXT = 100  # letters on each side of a word that may say what it is
_PLACEHOLDER = r"<(?:env|python|doctor|secret|hidden|user|host)>"
# The quote around a list, as in Command '['ls', '-l']', opens no value. The loader closes a
# backtick with a quote.
_QUOTED = re.compile(
    r"""(?<![\w\])])(?:[bruf]|[br]{2})?(?P<quote>'(?!\[['"])|")"""
    r"""(?:(?P<closed>(?:\\.|[^\\]){0,2000}?)(?P=quote)(?!\w)|(?P<open>[^\n]*))"""
    r"""|`(?P<ticked>[^\s`']+)(?:[`']|$)|[\u2018\u201c](?P<curly>[^\u2019\u201d\n]*)""",
    re.DOTALL,
)
_IN_BRACES = r"""\{[^{}\s'"][^{}'"]{0,200}\}"""  # as a connection string quotes
_VALUE = rf"""(?P<value>{_IN_BRACES}|(?:{_PLACEHOLDER}|(?![,;&][\w-]{{1,60}}=)[^\s'"]){{1,500}})"""
_NAME = r"(?<![\w.+-])(?P<name>[\w.+-]{1,200})"
# Each looks ahead, since one value may hold the name of the next, as in a=b:c.
_ASSIGNED = re.compile(
    rf"""{_NAME}['"]?\]?(?==(?!=){_VALUE}|  ?=>? {_VALUE.replace("value", "spaced")})"""
)
_LABELLED = re.compile(rf"""{_NAME}['")\]]{{0,3}} ?:(?!:|//|\\)(?=(?P<gap>[ \t]*){_VALUE})""")
_OPTION = re.compile(rf"(?<![^\s(\[])(?P<name>--?[A-Za-z][\w-]{{0,60}})(?= +(?!-){_VALUE})")
_JOINED_OPTION = re.compile(r"""(?<![^\s(\['"])-[A-Za-z](?P<value>[^\s'"=]{3,})""")
_REST_OF_CLAUSE = re.compile(r"""(?:(?![,;&][\w-]{1,60}=|[,;] )[^\n'"])*""")
_WORD = re.compile(rf"""(?:{_PLACEHOLDER}|::|[^\s'"`,;:=()\[\]{{}}<>|\u2018\u2019\u201c\u201d])+""")
_PUNCTUATION = ".,;:!?)]}`"
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
# A URL without its scheme, and a secret's value on the line below its name.
_AFTER_HOST = re.compile(
    r"(?<![\w./\\-])(?:[a-z\d-]{1,63}\.){1,8}[a-z]{2,12}(?::\d{1,5})?/(?P<value>[^\s'\"]+)"
)
_BELOW_NAME = re.compile(rf"{_NAME}[:=][ \t]*\n\s*(?P<value>[^\n]+)")
_ODD_SIGN = re.compile(r"\w[!#$%^&*?@]+\w")


def _before(found: re.Match[str]) -> str:
    return found.string[max(found.start() - _CONTEXT, 0) : found.start()]


def _is_part_of_name(value: re.Match[str]) -> bool:
    """Tell whether a variable's value is merely part of a library's or a symbol's name.

    An environment's name may be.
    """
    start = max(value.start() - _CONTEXT, 0)
    for word in _WORD.finditer(value.string, start, value.end() + _CONTEXT):
        if word.start() <= value.start() and value.end() <= word.end():
            return evidence.is_library(word[0]) or evidence.is_symbol(word[0], _before(word))
    return False


def _names_secret(label: str) -> bool:
    """Tell whether a secret follows the label.

    None follows InvalidTokenError, and one follows Pwd only in a message.
    """
    if label.lower() == "pwd":
        return True
    return secrets.is_secret_name(label) and not evidence.is_speaker(label)


def _bare(start: int, word: str) -> tuple[Span, str]:
    """Return a word without the punctuation around it, and where that lies."""
    inner = word.lstrip("([{`")
    start += len(word) - len(inner)
    inner = inner.rstrip(_PUNCTUATION)
    return (start, start + len(inner)), inner


def _rendered(text: str, marks: list[str]) -> str:
    """Replace each run of marked letters by its mark."""
    shown = []
    start = 0
    for is_marked, run in groupby(marks, bool):
        kinds = list(run)
        piece = text[start : start + len(kinds)]
        start += len(kinds)
        if is_marked and any(map(str.isalnum, piece)):
            mark = SECRET if SECRET in kinds else HIDDEN
            piece = piece.replace(piece.strip(), mark, 1)
        shown.append(piece)
    return "".join(shown)


class Scrubber:
    def __init__(self, names: Collection[str] = (), values: re.Pattern[str] | None = None) -> None:
        """Keep the `names`, and hide what `values` finds.

        `names` are the report's modules, versions and symbols. `values` finds what the user's
        variables hold.
        """
        self._names = names
        self._values = values

    def scrub(self, text: str) -> str:
        return _rendered(text, self.marks(text))

    def marks(self, text: str) -> list[str]:
        """Return, for each letter, what is to stand in its place, or nothing if it stays."""
        marks = [""] * len(text)

        def mark(spans: Iterable[Span], replacement: str) -> None:
            for start, end in spans:
                marks[start:end] = [replacement] * (end - start)

        # A URL has a rule of its own, so the others see zeros in its place.
        without_colours = _COLOUR.sub(lambda code: " " * len(code[0]), text)
        outside_urls = urls.URL.sub(lambda url: "0" * len(url[0]), without_colours)
        for rule in (
            self._quoted,
            self._assigned,
            self._labelled,
            self._of_options,
            self._without_scheme_or_below_name,
            self._odd_words,
        ):
            mark(rule(outside_urls), HIDDEN)
        mark(urls.private_spans(text), HIDDEN)
        if self._values:
            for value in self._values.finditer(text):
                if value["secret"]:
                    mark([value.span()], SECRET)
                elif not _is_part_of_name(value):
                    mark([value.span()], HIDDEN)
        mark(secrets.spans(text), SECRET)
        for kept in (evidence.RUNTIME_PHRASE, re.compile(_PLACEHOLDER)):
            mark((phrase.span() for phrase in kept.finditer(text)), "")
        return marks

    def _is_evidence(self, word: str) -> bool:
        return not word.strip("0") or evidence.is_evidence(word, self._names)

    def _quoted(self, text: str) -> Iterator[Span]:
        for quoted in _QUOTED.finditer(text):
            group = quoted.lastgroup or ""
            if self._is_evidence(quoted[group]):
                continue
            after = text[quoted.end() : quoted.end() + _CONTEXT]
            if not evidence.is_name_in_code(quoted[group], _before(quoted), after):
                yield quoted.span(group)

    def _unless_evidence(self, name: str, start: int, value: str) -> Iterator[Span]:
        span, bare = _bare(start, value)
        if harmless.is_value_of(name, bare) or harmless.is_quantity(name, bare):
            return
        is_code = bare.strip("0").isdigit()
        if is_code or not self._is_evidence(bare):
            yield span

    def _assigned(self, text: str) -> Iterator[Span]:
        for found in _ASSIGNED.finditer(text):
            group = "value" if found["value"] else "spaced"
            yield from self._of_named(text, found["name"], found.start(group), found[group])

    def _of_named(self, text: str, name: str, start: int, value: str) -> Iterator[Span]:
        if re.fullmatch(r"[bruf]{1,2}", value) and text[start + len(value) :][:1] in ("'", '"'):
            return  # the prefix of a quoted value
        clause = _REST_OF_CLAUSE.match(text, start, start + 500)
        if clause and _names_secret(name):
            yield clause.span()  # a passphrase has several words
        else:
            yield from self._unless_evidence(name, start, value)

    def _labelled(self, text: str) -> Iterator[Span]:
        """Yield the values after colons, but not where a colon leads to more of the message."""
        for found in _LABELLED.finditer(text):
            name, value = found["name"], found["value"]
            if _before(found).endswith("::") and not found["gap"]:
                continue
            first = re.split(r"(?<!:)[:=(](?!:)", value.lstrip("(["))[0].rstrip(_PUNCTUATION)
            if found["gap"]:
                is_label = value.endswith(":") or "=" in value
                continues = evidence.is_speaker(name) or is_label or evidence.starts_prose(first)
            else:  # a status and its meaning, as in (-215:Assertion failed)
                continues = name.lstrip("-").isdigit() and evidence.starts_prose(first)
            if _names_secret(name) or not continues:
                yield from self._of_named(text, name, found.start("value"), value)

    def _of_options(self, text: str) -> Iterator[Span]:
        """Yield the arguments in a command that a shell or a tool has echoed."""
        for found in _OPTION.finditer(text):
            if secrets.is_secret_name(found["name"]):
                yield found.span("value")
            elif not evidence.starts_prose(found["value"].rstrip(_PUNCTUATION)):
                yield from self._unless_evidence(
                    found["name"], found.start("value"), found["value"]
                )
        for found in _JOINED_OPTION.finditer(text):
            yield from self._unless_evidence("", found.start("value"), found["value"])

    def _without_scheme_or_below_name(self, text: str) -> Iterator[Span]:
        """Yield the path of a URL that lacks its scheme, and a secret below its name."""
        for found in _AFTER_HOST.finditer(text):
            if not evidence.is_library(found[0].rstrip(_PUNCTUATION)):
                yield _bare(found.start("value"), found["value"])[0]
        for found in _BELOW_NAME.finditer(text):
            if _names_secret(found["name"]):
                yield found.span("value")

    def _odd_words(self, text: str) -> Iterator[Span]:
        for found in _WORD.finditer(text):
            span, word = _bare(found.start(), found[0])
            if self._is_evidence(word) or evidence.is_symbol(word, _before(found)):
                continue
            if _ODD_SIGN.search(word):
                yield span
                continue
            # In a path, an odd folder does not cost the file its name.
            part_pattern = r"[^/\\]+" if evidence.is_path(word) else ".+"
            for part in re.finditer(part_pattern, word):
                if not is_plain(part[0]) and not self._is_evidence(part[0]):
                    yield span[0] + part.start(), span[0] + part.end()


class QuotedErrors:
    """Finds error messages in the sentences that quote them, whole or cut short."""

    def __init__(self, messages: Iterable[str], scrubber: Scrubber) -> None:
        self._marks: dict[str, list[str]] = {}
        self._by_start: dict[str, list[str]] = {}
        for message in sorted({message.strip() for message in messages}):
            marks = scrubber.marks(message)
            if any(marks):
                self._marks[message] = marks
                start = message.partition("\n")[0][:_LEAST_QUOTED]
                self._by_start.setdefault(start, []).append(message)
        longest_first = sorted(self._by_start, key=len, reverse=True)
        self._start = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def hidden_in(self, text: str) -> str:
        shown = ""
        while found := self._start.search(text):
            before, text = text[: found.start()], text[found.start() :]
            length, message = max(self._shared_with(text, found[0]))
            shown += before + _rendered(text[:length], self._marks[message][:length])
            text = text[length:]
        return shown + text

    def _shared_with(self, text: str, start: str) -> Iterator[tuple[int, str]]:
        """Yield each message with that start, after the length that it shares with the text."""
        for message in self._by_start[start]:
            yield len(os.path.commonprefix([text, message])), message

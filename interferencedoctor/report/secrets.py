"""Recognises secrets: by the name that they are given under, and by their shape."""

import re
from collections.abc import Iterable, Iterator, Sequence

SECRET = "<secret>"
_WORDS = (
    r"(?<!max.)(?<!num.)token(?!iz)|secret|passw|passphrase|credential|cookie|authorization"
    r"|signature|(?:api|access|private|account|license|ssh)key|[_.-](?:key|pwd)s?(?![a-z])"
    r"|(?<![a-z])(?:auth|pass|pat|dsn|pw|t?otp|mfa|cvv)(?![a-z])"
)
_NAME = re.compile(_WORDS, re.IGNORECASE)
_VALUE = r"""(?P<value>[bf]?"[^"\n]*"|[bf]?'[^'\n]*'|(?:(?:Bearer|Basic|Token) +)?[^\s"',;&)]+)"""
# A name's tail is bounded, so that the time stays linear in a flood of text.
_NAMED = (
    re.compile(rf"""(?:{_WORDS})[\w-]{{0,60}}["']?\]?(?: ?=(?!=) ?|: ?){_VALUE}""", re.IGNORECASE),
    re.compile(
        rf"""(?<![\w-])-[\w-]{{0,40}}?(?:{_WORDS})[\w-]{{0,40}}(?: +|["'], *)(?!-){_VALUE}""",
        re.IGNORECASE,
    ),
    re.compile(r"\bBearer +(?P<value>[\w.~+/=-]{8,})"),
)
_SHAPED = re.compile(
    r"\b(?:gh[pousr]_|github_pat_|glpat-|sk-|hf_|xox[abprs]-|AKIA|ASIA|AIza|eyJ)[\w.-]{16,}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*-----)?"
)
_URL_PASSWORD = re.compile(r"://[^\s/:]{0,200}:([^\s/]{1,500})@")


def is_secret_name(name: str) -> bool:
    return bool(_NAME.search(name))


def in_variables(variables: Iterable[tuple[str, str | None]]) -> Iterator[str]:
    for name, value in variables:
        if value and is_secret_name(name):
            yield value
            yield from value.splitlines()
        yield from _URL_PASSWORD.findall(value or "")


def in_command(words: Sequence[str]) -> Iterator[str]:
    """Yield the values of `--token X`, `--token=X` and `TOKEN=X`, and the passwords of URLs."""
    for word in words:
        name, _, value = word.partition("=")
        yield from in_variables([(name, value)])
    for flag, value in zip(words, words[1:]):
        if takes_secret(flag, value):
            yield from in_variables([(flag, value)])
    yield from _URL_PASSWORD.findall(" ".join(words))


def takes_secret(flag: str, value: str) -> bool:
    return (
        flag.startswith("-")
        and "=" not in flag
        and is_secret_name(flag)
        and not value.startswith("--")
    )


def spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield where the tokens and the private keys of well-known shapes lie."""
    for found in _SHAPED.finditer(text):
        yield found.span()


def scrub(text: str) -> str:
    """Hide what is known to be a secret.

    This is for the doctor's own sentences; error text has stricter rules.
    """
    for pattern in _NAMED:
        text = pattern.sub(_without_value, text)
    return _SHAPED.sub(SECRET, text)


def _without_value(match: re.Match[str]) -> str:
    """Return the matched text with its value hidden. Quotes around the value stay."""
    value = match["value"]
    if "<hidden>" in value or SECRET in value:
        return match[0]
    quote = value[-1] if value[-1] in "\"'" else ""
    before = match.string[match.start() : match.start("value")]
    after = match.string[match.end("value") : match.end()]
    return before + quote + SECRET + quote + after

"""Undoing what terminals, logs, mail and chat do to a message on its way here."""

import html
import re

_TERMINAL_CODE = re.compile(r"(?:\x1b|␛|\ufffd|\^\[)\[[0-9;?]{0,40}[A-Za-z]|\[[0-9;]{1,20}m")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\u00ad\u200b-\u200f\u2060\ufeff]")
_QUOTE = re.compile('["`´‘’‚“”„«»]')
_ENTITY = re.compile(r"&(?:quot|apos|gt|lt|amp|nbsp|#\d{2,4}|#x[0-9a-fA-F]{2,4});")
_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[nrt\\/'\"])")
_ESCAPED = {"n": "\n", "r": "\n", "t": " "}
_DRIVE = re.compile(r"\b[A-Za-z]:\\(?!\\)")
_PREFIXES = (
    r"[>|│┃]",  # a quotation, or the frame of a traceback
    r"E(?=\s\s)",  # pytest
    r"#\d+ \d+\.\d+",  # docker build
    r"[\w.-]{1,60} +\|",  # docker compose
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.,]*(?:Z|[+-]\d\d:?\d\d)?)?:?",
    r"\d\d:\d\d:\d\d[\d.,]*:?",
    r"[A-Z][a-z]{2} +\d\d? \d\d:\d\d:\d\d \S{1,80} \S{1,80}:",  # syslog
    r"\[(?!WinError|Errno)[^\]]{1,80}\]:?",
    r"\([^()]{0,80}pid=[^()]{1,80}\)",  # Ray
    r"(?:DEBUG|INFO|WARNING|WARN|ERROR|CRITICAL|remote|stderr F|stdout F)\b(?::[\w.]{1,60}:|:)?",
    r"(?:-|#|\d{1,5}:)(?=\s)",
)
_PREFIX = re.compile(rf"(?:\s*(?:{'|'.join(_PREFIXES)})){{0,8}}")
_BREAK_AT_HYPHEN = re.compile(r"-\n(?<=\w-\n)")
_TERMINAL_WIDTHS = (72, 80, 100, 120, 132)
_NARROWEST = 40
_LONGEST_WORD = 12


def readings(text: str) -> list[str]:
    """Return the text on one line, in each way that its lines may join, the likelier first.

    An editor wraps between words, and a terminal in the middle of one.
    """
    lines = _TERMINAL_CODE.sub("", text).splitlines()
    lengths = [len(line) for line in lines]
    width = max(lengths, default=0)
    between_words = _on_one_line(lines)
    if width < _NARROWEST or width not in lengths[:-1]:
        return [between_words]
    within_words = _on_one_line(_rejoined(lines, width))
    if _was_cut_by_a_terminal(lengths, width):
        return [within_words, between_words]
    return [between_words, within_words]


def _was_cut_by_a_terminal(lengths: list[int], width: int) -> bool:
    """Tell whether lines fill the width exactly. Wrapping between words leaves a ragged edge."""
    full = lengths.count(width)
    ragged = sum(width - _LONGEST_WORD < length < width - 1 for length in lengths[:-1])
    return full > ragged and (full > 1 or width in _TERMINAL_WIDTHS)


def _rejoined(lines: list[str], width: int) -> list[str]:
    """Join each line that fills the width to the next."""
    parts = []
    for line in lines:
        parts.append(line)
        if len(line) < width:
            parts.append("\n")
    return "".join(parts).splitlines()


def _on_one_line(lines: list[str]) -> str:
    text = "\n".join(map(_unescaped, lines, ["", *lines]))
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    text = _TERMINAL_CODE.sub("", text)
    text = _INVISIBLE.sub("", text)
    text = _QUOTE.sub("'", text).replace("''", "'")
    bare = [_PREFIX.sub("", line, count=1).strip(" │┃") for line in text.splitlines()]
    text = _BREAK_AT_HYPHEN.sub("-", "\n".join(bare))
    return " ".join(text.split())


def _unescaped(line: str, previous: str) -> str:
    r"""Undo the escapes of JSON or repr, unless the line has a path such as C:\new\torch.dll.

    Such a path may have started on the previous line.
    """
    if "\\" not in line or "\\" in _ESCAPE.sub("", line):
        return line
    if _DRIVE.search(line) or _DRIVE.search(previous):
        return line
    return _ESCAPE.sub(_character, line)


def _character(escape: re.Match[str]) -> str:
    letter, digits = escape[0][1], escape[0][2:]
    if digits:
        return chr(int(digits, 16))
    return _ESCAPED.get(letter, letter)

"""Redacts command lines.

Only the program, option names, quantities, versions and plain file names are shown.
"""

import os
import re
import shlex
from collections.abc import Collection, Sequence

from . import harmless, literals
from .harmless import HIDDEN
from .secrets import SECRET, is_secret_name, takes_secret

_OPTION = re.compile(r"--?|--[A-Za-z][A-Za-z\d_.-]{0,60}|-[A-Za-z]|-[a-z]{2,3}|-[A-Za-z]\d{1,4}")
_ASSIGNMENT = re.compile(
    r"(--?[A-Za-z][\w.-]*|[A-Z][A-Z_]*\d?|[a-z][a-z_.]*\d?)=([^=].*)", re.DOTALL
)
_PYTHON = re.compile(r"python[\d.]*t?")
_OPERATOR = re.compile(r"&&|\|\|?|;|\d?>>?|<|2>&1|>/dev/null")
_PATH = re.compile(r"[\w ./~+-]+")


def _is_file(word: str) -> bool:
    if not _PATH.fullmatch(word):
        return False
    return harmless.is_file_name(os.path.basename(word)) or os.path.exists(word)


def _names_program(word: str, modules: Collection[str]) -> bool:
    """Tell whether the word is one of the program's modules, or a server's `module:name`."""
    module, _, name = word.partition(":")
    if module.partition(".")[0] not in modules or not harmless.is_module(module, modules):
        return False
    return bool(re.fullmatch(r"[a-z_]*(\(\))?", name))


def _value(option: str, word: str, modules: Collection[str]) -> str:
    """Return the word if it is known to be harmless, or else the placeholder."""
    is_version = harmless.is_version(word) or ("." in word and word in modules)
    is_plain = (
        harmless.is_quantity(option, word)
        or is_version
        or _PYTHON.fullmatch(word)
        or harmless.is_setting(word)
    )
    if not word or _names_program(word, modules) or is_plain or _is_file(word):
        return word
    return HIDDEN


def _argument(flag: str, word: str, modules: Collection[str]) -> str:
    if _OPTION.fullmatch(word) or _OPERATOR.fullmatch(word):
        return word
    if assignment := _ASSIGNMENT.fullmatch(word):
        name, value = assignment.groups()
        if is_secret_name(name):
            return f"{name}={SECRET}"
        if harmless.is_value_of(name, value):
            return word
        return f"{name}={_value(name, value, modules)}"
    if re.match(r"-[A-Za-z]", word):
        return word[:2] + HIDDEN
    return _value(flag if flag.startswith("-") else "", word, modules)


def _is_python(word: str) -> bool:
    return bool(_PYTHON.fullmatch(os.path.basename(word)))


def hide(words: Sequence[str], modules: Collection[str]) -> list[str]:
    """Return the words of a command, with a placeholder for each that may be private."""
    shown: list[str] = []
    for index, word in enumerate(words):
        flag = words[index - 1] if index else ""
        earlier = words[:index]
        follows_python = index == 1 or any(map(_is_python, earlier[-3:]))
        is_first = all(map(_ASSIGNMENT.fullmatch, earlier)) and not word.startswith("-")
        is_program = is_first or (flag == "-m" and follows_python)
        if takes_secret(flag, word):
            shown.append(SECRET)
        elif flag == "-c" and follows_python:
            shown.append(literals.hide(word, modules))
        elif is_program and _PATH.fullmatch(word) and " -" not in word:
            shown.append(word)
        else:
            shown.append(_argument(flag, word, modules))
    return shown


def words_of(shell_line: str) -> list[str]:
    try:
        return shlex.split(shell_line)
    except ValueError:  # a quote that does not close
        return [HIDDEN]


def all_words(words: Sequence[str]) -> list[str]:
    """Return the words of a command, and those of the line that it gives to `sh -c`."""
    inner = []
    for flag, word in zip(words, words[1:]):
        if re.fullmatch(r"-[a-z]*c", flag):
            inner += all_words(words_of(word.replace(";", " ; ")))
    return [*words, *inner]


def hide_in_shell(line: str, modules: Collection[str]) -> str:
    words = words_of(line)
    shown = hide(words, modules)
    if shown == words and words != [HIDDEN]:
        return line
    return " ".join(shown)

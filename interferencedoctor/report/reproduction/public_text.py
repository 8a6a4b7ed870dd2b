"""Takes all that may be private out of a script and its variables, before they are tried as steps.

So the steps that a report shows are exactly those that were run.
"""

import ast
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import takewhile

from ...words import file_name
from .. import harmless, secrets
from ..plain_words import is_plain

_WORD = re.compile(r"[A-Za-z][\w.-]{0,30}", re.ASCII)
_PUNCTUATION_OR_MODE = re.compile(r"[^\w/\\.~*]{0,3}|[rwax][b+]?", re.ASCII)
_INSTALLED_OBJECT = re.compile(r"(/(usr|lib|lib64|\w+-linux-gnu))+/lib[\w+-]+\.so[.\d*]*")
_WRAPPERS = ("taskset", "numactl", "prlimit", "setpriv")
_LIMIT = re.compile(r"--?[A-Za-z-]+(=[\d,:-]+|=[+-][a-z_]+)?|[\d,:-]+|0x[\da-f]+", re.ASCII)
_ACCOUNT = re.compile(r"--((re|r|e)[ug]id|groups)(?!=65534$)")  # any but that of `nobody`
_PYTHON = re.compile(r"python[\d.]*t?")
_SYSTEMS = ("/usr/lib", "/lib")

# Of some words, those that the source of the program's native libraries has as strings.
Vocabulary = Callable[[set[str]], set[str]]


def _strings(node: ast.AST) -> list[ast.Constant]:
    constants = [one for one in ast.walk(node) if isinstance(one, ast.Constant)]
    return [one for one in constants if isinstance(one.value, (str, bytes))]


def _beside_secret_names(tree: ast.Module) -> set[object]:
    """Return the strings of the simple statements that name a password, a token or the like."""
    found: set[object] = set()
    for node in ast.walk(tree):
        is_simple = isinstance(node, ast.stmt) and not hasattr(node, "body")
        if is_simple and secrets.is_secret_name(ast.unparse(node)):
            found.update(string.value for string in _strings(node))
    return found


def _settings(tree: ast.Module) -> set[str]:
    """Return the values that a line gives to a variable of a runtime."""
    values: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, (ast.Assign, ast.Expr)):
            texts = [string.value for string in _strings(node) if isinstance(string.value, str)]
            for name in texts:
                values.update(text for text in texts if is_public_variable(name, text))
    return values


def _is_harmless(text: str, names: Collection[str]) -> bool:
    is_name = text in names or harmless.is_module(text, names) or harmless.is_setting(text)
    is_figure = harmless.is_version(text) or harmless.is_quantity("", text)
    is_plain_sign = _PUNCTUATION_OR_MODE.fullmatch(text) or _INSTALLED_OBJECT.fullmatch(text)
    return bool(is_name or is_figure or is_plain_sign)


def hide_strings(tree: ast.Module, names: Collection[str], vocabulary: Vocabulary) -> None:
    """Put `text1`, `text2` and so on in place of each string that is not known to be public.

    `names` are those of the libraries and their packages.
    """
    strings = _strings(tree)
    texts = {string.value for string in strings if isinstance(string.value, str)}
    words = {text for text in texts if _WORD.fullmatch(text) and is_plain(text)}
    public = {text for text in texts if _is_harmless(text, names)} | _settings(tree)
    public |= vocabulary(words - public)
    public -= _beside_secret_names(tree)
    stand_ins: dict[object, str] = {}
    for string in strings:
        if string.value not in public:
            stand_in = stand_ins.setdefault(string.value, f"text{len(stand_ins) + 1}")
            string.value = stand_in.encode() if isinstance(string.value, bytes) else stand_in


def is_public_variable(name: str, value: str) -> bool:
    """Tell whether a variable is a runtime's setting, and names no file but the system's."""
    paths = [entry for entry in re.split("[: ]", value) if "/" in entry or "\\" in entry]
    return harmless.is_value_of(name, value) and all(path.startswith(_SYSTEMS) for path in paths)


def public_variables(variables: Mapping[str, str | None]) -> dict[str, str | None]:
    return {
        name: value
        for name, value in variables.items()
        if value and is_public_variable(name, value)
    }


def public_wrapper(command: Sequence[str]) -> list[str]:
    """Return the words before `python`, if they only set limits, by numbers and options."""
    wrapper = list(takewhile(lambda word: not _PYTHON.fullmatch(file_name(word)), command))
    if not wrapper or len(wrapper) == len(command) or file_name(wrapper[0]) not in _WRAPPERS:
        return []
    options = wrapper[1:]
    is_public = all(map(_LIMIT.fullmatch, options)) and not any(map(_ACCOUNT.match, options))
    return [file_name(wrapper[0]), *options] if is_public else []

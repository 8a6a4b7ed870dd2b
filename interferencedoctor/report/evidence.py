"""Tells which words of an error message are evidence, and so stay even in quotes."""

import builtins
import re
from collections.abc import Collection

from ..words import file_name
from . import harmless
from .identity import is_common
from .plain_words import is_plain

# The rules in rules/ read these from a message, and a redacted report is judged again. They stay
# wherever they stand.
RUNTIME_PHRASE = re.compile(
    r"out.?of.?memory|\bOOM\b|RESOURCE.?EXHAUSTED|ALLOC_FAILED|MemoryAllocation"
    r"|allocat(?:e|ing|ion) [\d,.]+ ?(?:GiB|MiB|bytes|B)\b"
    r"|re-initialize CUDA|initiali[sz]ation.?error|CUDA_ERROR_NOT_INITIALIZED|\bfork(?:ed|ing|s)?\b"
    r"|\bOMP: |libgomp: |OpenMP|already initiali[sz]ed|another copy|multiple copies"
    r"|undefined symbol|\bSIGABRT\b",
    re.IGNORECASE,
)
_LIBRARY = re.compile(r"[\w.+-]+\.(?:so(?:\.\d+)*|dylib|dll|pyd)", re.IGNORECASE)
_SOURCE_FILE = re.compile(r"[\w.+-]+\.(?:c|cc|cpp|cu|h|hpp|pyx|rs|f90|whl)")
_VERSION_TAG = r"[A-Za-z][A-Za-z\d_]{0,24}_\d+(?:\.\d+)+[a-z]?"  # GLIBCXX_3.4.29
_MANGLED = re.compile(rf"_?_Z[A-Z\d]\w*(?:@@?{_VERSION_TAG})?|\?[\w?$]+@[\w@?$]*@[\w@?$]+")
_CONSTANT = re.compile(
    rf"(?:\w+@@?)?{_VERSION_TAG}|0x[\da-fA-F]{{1,16}}"
    r"|None(?:Type)?|True|False|true|false|null|nan|inf"
    r"|SIG[A-Z]{2,6}[12]?"
    r"|(?:torch\.|numpy\.)?(?:b?float|u?int|complex)\d{1,3}"
    r"|utf-8|ascii|x86_64|arm64|aarch64|sm_\d{2,3}|-[A-Za-z]"
    r"|[A-Za-z_.]{0,80}(?:\d{1,3}[A-Z][A-Za-z]{0,40})?(?:Error|Exception|Warning)"
    r"|ELFCLASS(?:32|64)"
)
# Statuses and calls of runtimes, names in C++, and options.
_CODE = re.compile(
    r"(?:CU[A-Z]*|NCCL|HIP|MKL|NVML|RLIMIT)_[A-Z_]+"
    r"|(?:cu[a-z]{0,6}|hip|nccl)[A-Z][A-Za-z]+(?:\(\w*\))?"
    r"|\w+(?:::~?\w+)+|--[a-z-]+"
)
_REQUIREMENT = re.compile(r"(?P<name>[\w.-]+)(?:\[\w+\])?(?:,?(?:[<>=!~]=|[<>])\d[\w.+*]*)+")
_PUBLIC_FOLDER = re.compile(
    r"<(?:env|python|doctor)>|\.\.\./(?:site|dist)-packages|/(?:usr|lib|lib64|proc|sys|dev)/"
)
_CODE_BEFORE = re.compile(
    r"(?:[Mm]odule|attribute|[Tt]ype(?: object)?|class|function|method|plugin|package|operator"
    r"|keyword argument|instance of|Command '\[) ?$"
)
_CODE_AFTER = re.compile(r" (?:object|is not defined|is not a package)\b")
_SYMBOL_BEFORE = re.compile(
    r"(?:[Ss]ymbol(?: not found)?|reference to|entry point|No module named"
    r"|import name(?: '\w+' from)?|has no attribute):? [`'\"]?$"
)
_SPEAKER = re.compile(
    r"[\w.]*(?:Error|Exception|Warning|Exit|Interrupt|ExplainedFailure|Expired|Timeout|NotFound"
    r"|\.error)|[a-z_.]+\.[A-Z]\w+"
    r"|SIG[A-Z]+[12]?|OMP|INTERNAL|UNKNOWN|FAILED_PRECONDITION|INVALID_ARGUMENT|RESOURCE_EXHAUSTED"
    r"|what|\d+|MB"
    r"|(?i:error|warning|hint|note|info|fatal|failed|failure|reason|cause|symbol|are|says|printed)"
)
_COMMON_WORDS = (
    "could cannot can unable invalid unknown unsupported bad illegal permission operation resource "
    "current finds assertion connection fatal"
)


def _without_line(word: str) -> str:
    return re.sub(r"(?::\d+){1,2}$", "", word)


def _is_common_word(word: str) -> bool:
    return word.isalpha() and (is_common(word) or word.lower() in _COMMON_WORDS.split())


def is_library(word: str) -> bool:
    return bool(_LIBRARY.fullmatch(file_name(word)))


def is_path(word: str) -> bool:
    """Tell whether the word names a file of a known kind, or one in a public folder."""
    name = file_name(_without_line(word))
    is_file = (
        _LIBRARY.fullmatch(name) or _SOURCE_FILE.fullmatch(name) or harmless.is_file_name(name)
    )
    return bool(is_file or _PUBLIC_FOLDER.match(word)) and not re.search(r"[\s?=@]", word)


def _is_plain_path(word: str, names: Collection[str]) -> bool:
    parts = re.split(r"[/\\]", word)
    return is_path(word) and all(
        is_plain(part) or part in names or _LIBRARY.fullmatch(part) for part in parts
    )


def is_evidence(word: str, names: Collection[str]) -> bool:
    """Tell whether the word is a library, file, symbol, version, module, setting or constant."""
    if (
        word in names
        or harmless.is_version(word)
        or harmless.is_setting(word)
        or _is_plain_path(word, names)
    ):
        return True
    if _MANGLED.fullmatch(word) or _CONSTANT.fullmatch(word) or harmless.is_quantity("", word):
        return True
    if requirement := _REQUIREMENT.fullmatch(word):
        return requirement["name"] in names or is_plain(requirement["name"])
    if isinstance(getattr(builtins, word, None), type) or harmless.is_module(word, names):
        return is_plain(word.partition(".")[2])
    return bool(_CODE.fullmatch(word)) and is_plain(word)


def is_symbol(word: str, before: str) -> bool:
    """Tell whether the loader or Python calls the word a symbol or a module.

    Many of those are no plain words.
    """
    return bool(_SYMBOL_BEFORE.search(before) and re.fullmatch(r"[\w.@$?]+", word))


def is_name_in_code(quoted: str, before: str, after: str) -> bool:
    """Tell whether the words around a quoted one say that it names a module, a type or the like."""
    if before.endswith("KeyError: "):  # a key may as well be the user's data
        return _is_common_word(quoted)
    is_called_so = _CODE_BEFORE.search(before) or _CODE_AFTER.match(after)
    return is_symbol(quoted, before) or bool(is_called_so and re.fullmatch(r"[\w.:-]+", quoted))


def is_speaker(label: str) -> bool:
    """Tell whether a message follows the label, and not a value.

    That is so after an exception's type, or a library.
    """
    return bool(_SPEAKER.fullmatch(label) or _LIBRARY.fullmatch(label) or label.startswith("lib"))


def starts_prose(word: str) -> bool:
    """Tell whether the word is common in messages, or is a function that reports its failure."""
    if re.fullmatch(
        r"[A-Za-z][a-z]{2,}(?:ed|ing)|(?:pthread|blas|cuda|omp|mkl|dl)_?[A-Za-z_]+", word
    ):
        return True
    return _is_common_word(word)

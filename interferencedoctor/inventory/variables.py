"""Finds the environment variables that are knobs of a library that no probe describes.

A name counts if the package's source reads or documents it as a variable, or if its machine code
hands it to getenv. Most constants in capitals are the names of errors and states, and do neither.
"""

import contextlib
import functools
import itertools
import mmap
import os
import re
import string
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..platforms import os_errors
from .call_graph import CallGraph, is_supported
from .packages import Package, Packages

# rules/knobs.py says what each of these words is taken to mean.
_WORDS = (
    "THREADS|NTHREADS|THREAD_COUNT|BIND|BINDING|AFFINITY|PIN|PINNING|SPIN|SPINNING|SPINCOUNT"
    "|BLOCKTIME|BUSY|ACTIVE_WAIT|FORK|FORKSAFE|PREALLOC|PREALLOCATE|GROWTH"
)
_LONGEST_NAME = 64
_KNOB = re.compile(rf"(?=(.*_)?({_WORDS})(_|$))[A-Z][A-Z0-9]*(_[A-Z0-9]+)+")
_WORD_IN_BYTES = re.compile(rf"_(?:{_WORDS})".encode())
_MOST_VARIABLES = 20
_CAPITALS = string.ascii_uppercase + string.digits + "_"

_SOURCES = (".py", ".pyi", ".pyx", ".pxd", ".pxi", ".h", ".hpp")
_NOT_SOURCE = {"tests", "test", "testing", "__pycache__"}
_MOST_SOURCES = 1000  # files of one package, the outermost first
_AROUND = 120  # characters on each side of a mention of the environment
_MENTION = re.compile(r"nv(?:iron|\(|[ _-]?var)")
_READER = r"(?:environ(?:\.get\(|\.setdefault\(|\[)|getenv\()"
_READ = re.compile(rf"""{_READER}\s*b?["'](\w+)["'](?!\]\s*=[^=])""")
_PHRASE = r"env(?:ironment)?\W+var(?:iable)?s?"
_DOCUMENTED = re.compile(rf"\b(\w+)(?:=\w+)?(?=\W+{_PHRASE})|{_PHRASE}\W+(\w+)", re.IGNORECASE)

_READS_VARIABLE = re.compile(r"get_?env|env_?var|from_?env", re.IGNORECASE)
_NEAR = 24  # bytes of code between the address of a string and its length
_UNTIL_CALLED = 256  # bytes of code between the address of a string and the call that reads it
_FIRST_CALLS = 2  # C++ makes a std::string of the name first
_MOST_WRAPPERS = 4  # functions between that call and getenv
_MOST_CALLS = 8  # a wrapper hands the name on soon


class Variables(NamedTuple):
    names: list[str]  # the likeliest knobs first
    documented: list[str]  # those of them that the package's source reads or documents


def _is_knob(name: str) -> bool:
    return len(name) <= _LONGEST_NAME and bool(_KNOB.fullmatch(name))


def _in_text(text: str) -> Iterator[str]:
    """Yield the knobs that source code reads, or that prose calls an environment variable."""
    padded = f"\n{text}\n"
    for mention in _MENTION.finditer(padded):
        window = padded[max(mention.start() - _AROUND, 0) : mention.end() + _AROUND]
        whole_words = window.strip(_CAPITALS)
        if _WORD_IN_BYTES.search(whole_words.encode()):
            documented = itertools.chain.from_iterable(_DOCUMENTED.findall(whole_words))
            yield from filter(_is_knob, [*_READ.findall(whole_words), *documented])


def _source_files(package: Package, module: str) -> list[str]:
    """Return the files that may tell of a variable, its tests aside."""
    paths = [str(package.info / "METADATA")] if package.info else []
    if package.home:
        top = os.path.join(package.home, module)
        paths.append(f"{top}.py")
        for folder, folders, files in os.walk(top):
            folders[:] = sorted(set(folders) - _NOT_SOURCE)
            paths += [
                f"{folder}{os.sep}{file}" for file in sorted(files) if file.endswith(_SOURCES)
            ]
    paths.sort(key=lambda path: path.count(os.sep))
    return list(filter(os.path.isfile, paths[:_MOST_SOURCES]))


@functools.cache
def _in_source(module: str, package: Package) -> list[str]:
    names: list[str] = []
    for file in _source_files(package, module):
        names += _in_text(os_errors.read_text(file, "packages"))
    return names


def _possible_names(constants: bytes, start: int) -> dict[int, bytes]:
    """Return each address at which a knob's name may start, with the bytes from there on.

    It may start in the middle of a string: linkers merge strings that end alike, and Rust puts
    nothing between one string and the next.
    """
    possible = {}
    for word in _WORD_IN_BYTES.finditer(constants):
        before = constants[max(word.start() - _LONGEST_NAME, 0) : word.start()]
        capitals = _capitals(before[::-1])
        for offset in range(word.start() - len(capitals), word.start()):
            possible[start + offset] = constants[offset : offset + _LONGEST_NAME + 1]
    return possible


def _capitals(text: bytes) -> str:
    """Return the capitals, digits and underscores that some bytes start with."""
    rest = text.lstrip(_CAPITALS.encode())
    return text[: len(text) - len(rest)].decode()


def _name_of(text: bytes, lengths: list[int]) -> str | None:
    """Return the knob that a constant starts with. It ends in a NUL, or has one of the lengths."""
    capitals = _capitals(text)
    if text[len(capitals) :].startswith(b"\0"):
        lengths = [len(capitals)]
    for length in lengths:
        is_whole = length <= len(capitals) and not capitals[length:].startswith("_")
        if is_whole and _is_knob(capitals[:length]):
            return capitals[:length]
    return None


def _reaches_getenv(graph: CallGraph, callees: Iterable[int | str]) -> bool:
    """Tell whether one of these functions is getenv, or a wrapper of it."""
    level, seen = set(callees), set[int | str]()
    for _ in range(_MOST_WRAPPERS + 1):
        if any(isinstance(callee, str) and _READS_VARIABLE.search(callee) for callee in level):
            return True
        seen |= level
        functions = [callee for callee in level if isinstance(callee, int)]
        level = set()
        for function in functions:
            level.update(itertools.islice(graph.callees(function), _MOST_CALLS))
        level -= seen
    return False


def _in_code(graph: CallGraph) -> Iterator[str]:
    possible = _possible_names(graph.contents(".rodata"), graph.section(".rodata").address)
    if not possible:
        return
    for place, address in graph.references(possible):
        name = _name_of(possible[address], graph.numbers_near(place, _NEAR))
        callees = itertools.islice(graph.callees(place, _UNTIL_CALLED), _FIRST_CALLS)
        if name and _reaches_getenv(graph, callees):
            yield name


@functools.cache
def _in_binary(path: str) -> list[str]:
    """Return the knobs that a shared object reads, or none if it is damaged or of another kind."""
    with (
        os_errors.tolerated("binaries"),
        contextlib.suppress(struct.error, ValueError, OverflowError),
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image,
    ):
        if is_supported(image):
            return list(_in_code(CallGraph(image)))
    return []


def _sources(module: str, packages: Packages) -> dict[str, Package]:
    """Return the modules that may document a library, each with its package.

    Native code is often split off into a package such as `x-core`, and `x` keeps the manual.
    """
    sources = {}
    for package in packages.providing(module)[-1:]:
        sources[module] = package
        front = packages.named(package.name.partition("-")[0])
        if front and not front.native:
            sources.update(dict.fromkeys(sorted(front.modules), front))
    return sources


def discover(module: str, objects: Iterable[str], packages: Packages) -> Variables:
    """Return the knobs of a library, given its top-level module and its own shared objects."""
    read = [name for path in objects for name in _in_binary(path)]
    sources = _sources(module, packages)
    documented = [name for source in sources.items() for name in _in_source(*source)]
    prefixes = tuple(name.strip("_").upper()[:4] for name in [module, *sources])

    def rank(name: str) -> tuple[bool, bool, bool, int]:
        """Put a library's own before those of the code that it bundles, and short names first."""
        is_foreign = not name.startswith(prefixes)
        return is_foreign, name not in documented, name not in read, name.count("_")

    names = sorted(dict.fromkeys([*read, *documented]), key=rank)[:_MOST_VARIABLES]
    return Variables(names, [name for name in names if name in documented])


def _holding(path: str, names: list[str]) -> list[str]:
    """Return the names that a file holds: among a binary's constants, or quoted in source."""
    with (
        os_errors.tolerated("binaries"),
        contextlib.suppress(struct.error, ValueError, OverflowError),
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image,
    ):
        if is_supported(image):
            constants = CallGraph(image).contents(".rodata")
            return [name for name in names if name.encode() in constants]
        quoted = {name: [f"{quote}{name}{quote}".encode() for quote in "'\""] for name in names}
        return [name for name in names if max(map(image.find, quoted[name])) >= 0]
    return []


def named_by(
    names: list[str], module: str, objects: Iterable[str], packages: Packages
) -> list[str]:
    """Return those of the variables that a library's source or shared objects name."""
    if not names:
        return []
    files = list(objects)
    for package in packages.providing(module):
        files += [file for file in _source_files(package, module) if file.endswith(".py")]
    held = {name for file in dict.fromkeys(files) for name in _holding(file, names)}
    return [name for name in names if name in held]

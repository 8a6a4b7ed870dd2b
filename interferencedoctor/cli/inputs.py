"""Lists the files that a command reads, so that no output replaces one."""

import contextlib
import os
import re
import shlex
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from ..errors import UsageError
from ..report import cache
from ..report.comparison import files_in
from ..report.fleet_folder import own_files

# After -m, or as a server takes it: app:application.
_MODULE = re.compile(r"(?<!\S)-m\s*([\w.]+)|(?<![\w./])([\w.]+):[A-Za-z_]")
_INCLUDE = re.compile(r"^\s*(?:-r|-c|--requirement|--constraint)[ =]*(\S+)", re.MULTILINE)


def _shell_words(line: str) -> list[str]:
    """Split a line as a shell does, also where no space sets off an operator."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:  # a quote that does not close
        return line.split()


def _named_by(word: str) -> Iterator[Path]:
    """Yield each file that one word of a command may stand for."""
    spellings = {word, word.partition("=")[2], word.partition("::")[0], word.removeprefix("@")}
    if re.match(r"-[A-Za-z].", word):
        spellings.add(word[2:])
    spellings.add(os.path.join(word, "__main__.py"))
    for spelling in filter(None, spellings):
        yield Path(os.path.expanduser(spelling))


def _of_program(options: Namespace) -> Iterator[Path]:
    """Yield the script and its file arguments, also those inside `sh -c`, --load and --check."""
    yield Path("/dev/stdin")
    arguments = list(filter(None, [*options.program, options.load, options.check]))
    for found in _MODULE.finditer(" ".join(arguments)):
        module = (found[1] or found[2]).replace(".", "/")
        yield from (Path(f"{module}.py"), Path(module, "__init__.py"), Path(module, "__main__.py"))
    for argument in arguments:
        for word in {argument, *_shell_words(argument)}:
            yield from _named_by(word)


def _with_includes(side: Path) -> list[Path]:
    """Return a side of `bisect`, and the requirements files that it includes."""
    files = [side]
    for file in files:
        if not os.path.isfile(file):
            continue
        with contextlib.suppress(OSError):
            for name in _INCLUDE.findall(file.read_text(encoding="utf-8-sig", errors="replace")):
                included = Path(os.path.realpath(file.parent / name))
                if included not in files:
                    files.append(included)
    return files


def inputs_of(options: Namespace) -> Iterator[Path]:
    """Yield the command's input files.

    Some are guesses from the program's words, and need not exist.
    """
    given = vars(options)
    for name in ("file", "video", "image", "python", "runtime_env"):
        if given.get(name):
            yield Path(given[name])
    yield from given.get("probe", ())
    if given.get("baseline") and os.path.exists(options.baseline):
        yield options.baseline
    for folder in (Path.cwd(), *Path.cwd().parents):
        yield folder / "pyproject.toml"
    if options.program:
        yield from _of_program(options)
    if options.command == "bisect":
        for side in (options.good, options.bad):
            yield from _with_includes(Path(os.path.expanduser(side)))
    if options.command == "report" and not options.file:
        with contextlib.suppress(UsageError):
            yield cache.latest()
    if options.command == "compare":
        yield from files_in(options.files)
    if options.command == "fleet":
        yield from own_files(options.folder)

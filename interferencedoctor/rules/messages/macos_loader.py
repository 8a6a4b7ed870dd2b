"""The messages of macOS's loader, dyld, and of its Objective-C runtime.

Each was compared with a format string in copies of Apple's dyld and objc4.
"""

from .message import Message

_OTOOL = "`otool -L FILE` lists the libraries that it asks for."
_FOLDERS = r"(?:/\S{0,200} (?:\w{1,30} ){0,2}(?=[\w.+-]{1,80}/)){0,3}"  # up to a path's last space
_REFERENCED = r"(?: Referenced from: (?:<[\w -]{1,40}> )?" + _FOLDERS + r"{user})?"
_MATCHING = "Install versions of the packages that were built for each other, from one source."

MESSAGES = (
    Message(
        name="wrong-architecture",
        mechanism="shared-library",
        cue="incompatible architecture",
        pattern=r"incompatible architecture \(have \(?'{built}'?[^()]{0,40}?\)?, need \(?'{found}",
        meaning="A library was built for {built}, and this Python runs as {found}.",
        cures=(
            "Install the package again with this interpreter and `pip install --no-cache-dir`.",
            "Use one architecture for the terminal, Python and Homebrew.",
        ),
        proof='`python -c "import platform; print(platform.machine())"` and `file LIBRARY` differ.',
    ),
    Message(
        name="library-not-loaded",
        mechanism="shared-library",
        cue="Library not loaded: ",
        pattern=r"Library not loaded: '?" + _FOLDERS + r"{file}'?" + _REFERENCED,
        meaning="The loader found no usable copy of {file}, which {user} needs. "
        "After `Reason` it says what was wrong with each place that it tried.",
        cures=(
            "Install the package that provides {file}, for the same architecture as Python.",
            "If an upgrade removed that version, install or build the failing package again.",
        ),
        proof=_OTOOL,
        is_secondary=True,  # to its reason
    ),
    Message(
        name="undefined-symbol",
        mechanism="shared-library",
        cue="Symbol not found: ",
        pattern=r"Symbol not found: \(?_{symbol}\)?" + _REFERENCED,
        meaning="The loader did not find {symbol}, which {user} needs. The library after "
        "`Expected in` is another version than the one that it was built against.",
        cures=(
            _MATCHING,
            "If that library is part of macOS, install a release for your version of macOS.",
            "Unset DYLD_LIBRARY_PATH.",
        ),
        proof="`DYLD_PRINT_LIBRARIES=1 PROGRAM` shows each copy that loads.",
    ),
    Message(
        name="undefined-symbol",
        mechanism="shared-library",
        cue="symbol not found in flat namespace",
        pattern=r"symbol not found in flat namespace(?: [('_]_?{symbol})?",
        meaning="No loaded library defines {symbol}, which an extension needs. It was built "
        "without the library that does, or against one for another architecture or version.",
        cures=("Install a wheel of the package, or build it again with that library.", _MATCHING),
        proof=_OTOOL,
    ),
    Message(
        name="objc-duplicate-class",
        mechanism="shared-library",
        cue="is implemented in both",
        pattern=r"Class {name} is implemented in both",
        meaning="Two loaded libraries both define the class {name}, mostly because two packages "
        "each bring a copy of one library. This is a warning, but a crash may follow.",
        cures=(
            "Keep one copy: remove one package, or take a build of it without that library.",
            "Use the two packages in separate processes.",
        ),
        proof="Import each of the two packages alone: neither prints it.",
        is_secondary=True,
    ),
    Message(
        name="objc-fork",
        mechanism="fork",
        cue="may have been in progress",
        pattern=r"initialize\] may have been in progress in another thread when fork\(\)",
        meaning="A child used a system framework after a fork from a process with threads, and "
        "macOS ended it.",
        cures=('Start workers with `multiprocessing.set_start_method("spawn")`.',),
    ),
)

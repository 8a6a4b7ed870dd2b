"""The messages of Linux's dynamic loaders.

glibc's are the strings of ld-linux-x86-64.so.2, and musl's are in its ldso/dynlink.c.
Old glibc's `cannot load any more object with static TLS` is known only from its users' reports.
"""

from .message import Message

_SEARCH_PATH = "Drop the folder of LD_LIBRARY_PATH that holds the wrong copy, or move it last."
_PROVIDE = "Install the package that provides {file}, or a wheel that does not need it."
_ADD_FOLDER = "If it is installed, add its folder to LD_LIBRARY_PATH before Python starts."
_NO_COPY = "The loader found no copy of {file} in the folders that it searches."
_NO_SYMBOL = (
    "The loader found no definition of {symbol}, which {user} needs. "
    "The library that should define it is another version or build than the one expected."
)
_SYMBOL_CURES = (
    "Install versions of the two packages that were built for each other.",
    "If another package loads its own copy of that library, import the failing one first.",
    _SEARCH_PATH,
)
_OTHER_PYTHON = (
    "This Python does not define {symbol}, so {user} was built for another version of Python."
)
_PYTHON_CURES = (
    "Install the package again with this interpreter: `python -m pip install --force-reinstall`.",
    "Take the folders of other Python versions out of PYTHONPATH.",
)
_VERSION = r"(?:{file}: )?(?:version )?'?"
_REQUIRED_BY = r"(?: \(required by [^()]{0,400}?{user}\))?"  # a folder may have spaces

MESSAGES = (
    Message(
        name="glibc-too-old",
        mechanism="shared-library",
        cue="GLIBC_",
        pattern=_VERSION + r"GLIBC_(?=\d){built}'? not found" + _REQUIRED_BY,
        meaning="The system's C library is older than glibc {built}, which {user} needs.",
        cures=(
            "Install a release or wheel that was built for an older glibc, or build it there.",
            "Use a newer system or container image. Do not replace glibc by hand.",
        ),
        proof="`ldd --version` shows the glibc that is installed.",
    ),
    Message(
        name="libstdcxx-too-old",
        mechanism="shared-library",
        cue="CXX",
        pattern=_VERSION + r"(?=(?:GLIBCXX|CXXABI)_){name}'? not found" + _REQUIRED_BY,
        meaning="The copy of libstdc++ that was loaded lacks {name}, which {user} needs. "
        "A process gets one copy, and an older one was found or loaded first.",
        cures=(
            "Import the failing package first, or name the newest libstdc++.so.6 in LD_PRELOAD.",
            _SEARCH_PATH,
            "Upgrade that copy. With conda: `conda install -c conda-forge libstdcxx-ng`.",
        ),
    ),
    Message(
        name="symbol-version",
        mechanism="shared-library",
        cue="version '",
        pattern=r"{file}: version '{name}' not found" + _REQUIRED_BY,
        meaning="The copy of {file} that was loaded lacks version {name}, which {user} needs.",
        cures=(
            _SEARCH_PATH,
            "Import the failing package first, or name the right copy in LD_PRELOAD.",
            "Upgrade the package that provides {file}.",
        ),
    ),
    Message(
        name="symbol-version",
        mechanism="shared-library",
        cue="not defined in file",
        pattern=r"symbol {symbol},? version {name} not defined in file {file}",
        meaning="The copy of {file} that was loaded has no {symbol} of version {name}.",
        cures=(_SEARCH_PATH, "Install versions of the packages that were built for each other."),
    ),
    Message(
        name="other-python",
        mechanism="package-version",
        cue="undefined symbol",
        pattern=r"(?:{user}: )?undefined symbol: (?=_?Py[A-Z_]){symbol}",
        meaning=_OTHER_PYTHON,
        cures=_PYTHON_CURES,
        proof="`python -V` shows the version to compare with the one in the file's name or path.",
    ),
    Message(
        name="undefined-symbol",
        mechanism="shared-library",
        cue="undefined symbol",
        pattern=r"(?:{user}: )?undefined symbol(?:: {symbol}|$)",
        meaning=_NO_SYMBOL,
        cures=_SYMBOL_CURES,
    ),
    Message(
        name="library-not-found",
        mechanism="shared-library",
        cue="cannot open shared object file",
        pattern=r"(?:{file}: )?(?<!preloaded \()cannot open shared object file"
        r"(?!: (?:Permission|Operation|Too many|Cannot allocate))",
        meaning=_NO_COPY,
        cures=(_PROVIDE, _ADD_FOLDER),
    ),
    Message(
        name="static-tls",
        mechanism="shared-library",
        cue="in static TLS block",
        pattern=r"(?:{file}: )?cannot allocate memory in static TLS block",
        meaning="The loader had no room for the thread-local data of {file}. The small reserve "
        "for libraries that load late was used up; the machine is not short of memory.",
        cures=(
            "Import the failing package first, or name {file} in LD_PRELOAD by its full path.",
            "Enlarge the reserve, on glibc 2.32 or later: "
            "`export GLIBC_TUNABLES=glibc.rtld.optional_static_tls=65536`.",
        ),
    ),
    Message(
        name="static-tls",
        mechanism="shared-library",
        cue="with static TLS",
        pattern=r"cannot load any more object with static TLS",
        meaning="This old glibc has few slots for libraries with thread-local data, and those "
        "that loaded earlier took them all.",
        cures=("Import the failing package first.", "Use a newer system or container image."),
    ),
    Message(
        name="wrong-binary",
        mechanism="shared-library",
        cue="ELF ",
        pattern=r"(?:{file}: )?(?:wrong ELF class|invalid ELF header)",
        meaning="The copy of {file} that the loader found is damaged, or was built for another "
        "system or word size.",
        cures=("Install its package again on the machine that runs it.", _SEARCH_PATH),
        proof="`file -L LIBRARY` shows what the file is.",
    ),
    Message(
        name="executable-stack",
        mechanism="shared-library",
        cue="cannot enable executable stack",
        pattern=r"(?:{file}: )?cannot enable executable stack",
        meaning="The loader refused the executable stack that {file} asks for. glibc does so "
        "from 2.41 on, and so do some security policies.",
        cures=(
            "Upgrade the package that provides {file}.",
            "Clear the flag, which is mostly set by accident: "
            "`patchelf --clear-execstack LIBRARY`.",
        ),
        proof="`readelf -lW LIBRARY` shows RWE on the line of GNU_STACK.",
    ),
    Message(
        name="cannot-map",
        mechanism="shared-library",
        cue="failed to map segment",
        pattern=r"(?:{file}: )?failed to map segment from shared object",
        meaning="The loader could not map {file} into memory. Its folder is mounted noexec, or "
        "the process has reached a limit on its address space.",
        cures=(
            "Move the environment, or TMPDIR, to a file system that allows execution.",
            "Raise the limit of `ulimit -v`.",
        ),
        proof="`findmnt -T LIBRARY` shows the mount's options, and `ulimit -v` the limit.",
    ),
    Message(
        name="preload-ignored",
        mechanism="environment",
        cue="cannot be preloaded",
        pattern=r"object '{file}' from LD_PRELOAD cannot be preloaded",
        meaning="LD_PRELOAD names {file}, which the loader could not load. "
        "The program went on without it.",
        cures=("Correct the path in LD_PRELOAD, or unset the variable.",),
        proof="`env -u LD_PRELOAD PROGRAM` no longer prints it.",
        is_secondary=True,
    ),
    Message(
        name="no-version-information",
        mechanism="shared-library",
        cue="no version information available",
        pattern=r"(?:{file}: )?no version information available" + _REQUIRED_BY,
        meaning="The loader took another build of {file} than {user} was linked with. "
        "This is a warning, and the program went on.",
        cures=(_SEARCH_PATH,),
        proof="`env -u LD_LIBRARY_PATH PROGRAM` no longer prints it.",
        is_secondary=True,
    ),
    # The rest are musl's.
    Message(
        name="library-not-found",
        mechanism="shared-library",
        cue="Error loading shared library",
        pattern=r"Error loading shared library {file}: No such file",
        meaning=_NO_COPY + " This is musl's loader, as on Alpine.",
        cures=(
            _PROVIDE,
            "If the package was built for glibc, use a musllinux wheel or an image with glibc.",
        ),
    ),
    Message(
        name="undefined-symbol",
        mechanism="shared-library",
        cue="Error relocating",
        pattern=r"Error relocating {user}: {symbol}: symbol not found",
        meaning="The loader found no definition of {symbol}, which {user} needs. "
        "This is musl's loader, as on Alpine, so the file may have been built for glibc.",
        cures=("Use a musllinux wheel, or an image with glibc.", _SYMBOL_CURES[0]),
    ),
    Message(
        name="static-tls",
        mechanism="shared-library",
        cue="initial-exec TLS",
        pattern=r"initial-exec TLS resolves to dynamic definition in {file}",
        meaning="The thread-local data of {file} needs room that musl gives only to libraries "
        "that load as the process starts.",
        cures=("Name {file} in LD_PRELOAD by its full path.", "Use an image with glibc."),
    ),
)

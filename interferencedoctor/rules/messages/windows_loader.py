"""The messages of Windows' loader, as Python passes them on.

The frames are CPython's, in Python/dynload_win.c and Modules/_ctypes/callproc.c, and PyTorch's, in
torch/__init__.py. The reason inside a frame is Windows' own, in the user's language. A reason in
another language is known by its number, or else gets the general answer.
"""

from .message import Message

_BY_TRIAL = "`interference-doctor run --verify PROGRAM` names the DLL, and tries its other copies."
_RUNTIME = "Install the current Microsoft Visual C++ Redistributable."
_ADD_FOLDER = (
    "Call `os.add_dll_directory` with the DLL's folder before the import. "
    "From Python 3.8 on, PATH is not searched for it."
)
_IMPORT_FIRST = "Import the failing package first, before another loads a DLL of the same name."
_IMPORT = r"DLL load failed(?: while importing {user})?"
# PyTorch names the file after the reason.
_LOADING = r"(?:[^\[]{0,200}? Error loading '[^']{0,400}?{user}')?"


def _reason(
    name: str, number: int, words: str, meaning: str, *cures: str, proof: str = _BY_TRIAL
) -> list[Message]:
    """Return the two wordings of one error code: that of an import, and that of ctypes."""
    of_import = rf"{_IMPORT}(?:: {words}| with error code {number}\b)"
    of_ctypes = rf"\[WinError {number}\]{_LOADING}"
    return [
        Message(name, "shared-library", "DLL load failed", of_import, meaning, cures, proof),
        Message(name, "shared-library", f"WinError {number}]", of_ctypes, meaning, cures, proof),
    ]


MESSAGES = (
    *_reason(
        "dll-not-found",
        126,
        "The specified module could not be found",
        "Windows could not find a DLL that {user} needs. The message does not say which.",
        _RUNTIME,
        _ADD_FOLDER,
    ),
    *_reason(
        "dll-procedure",
        127,
        "The specified procedure could not be found",
        "A DLL that {user} needs lacks a function, so Windows took another version of that DLL.",
        _IMPORT_FIRST,
        "Install versions of the packages that were built for each other, from one source.",
    ),
    *_reason(
        "wrong-binary",
        193,
        "[^:]{0,60}Win32",  # which translations keep
        "Windows could not load {user}, because it or a DLL that it needs is damaged or was built "
        "for another processor, such as 32 bits for a 64-bit Python. Starting a script as if it "
        "were a program gives the same error.",
        "Install the package again with this interpreter.",
        "Take the folders of other Python installations out of PATH and PYTHONPATH.",
    ),
    *_reason(
        "dll-initialization",
        1114,
        r"A dynamic link library \(DLL\) initialization routine failed",
        "The start-up code of {user}, or of a DLL that it needs, failed. An older C++ runtime "
        "that another package had loaded can cause that, and so can a CPU that lacks AVX.",
        _IMPORT_FIRST,
        _RUNTIME,
    ),
    *_reason(
        "paging-file",
        1455,
        "The paging file is too small",
        "Windows could not commit the memory that was asked for. Each worker process commits its "
        "own share for every large DLL that it loads.",
        "Start fewer worker processes.",
        "Enlarge the paging file.",
        proof="Run it with one worker.",
    ),
    Message(
        name="dll-not-found",
        mechanism="shared-library",
        cue="Could not find module '",
        pattern=r"Could not find module '[^']{0,400}?{file}' \(or one of its dep",
        meaning="Windows could not find {file}, or a DLL that it needs.",
        cures=(_ADD_FOLDER, _RUNTIME),
        proof=_BY_TRIAL,
    ),
    Message(
        name="other-python",
        mechanism="package-version",
        cue="Module use of",
        pattern=r"Module use of {file} conflicts with this version of Python",
        meaning="An extension was built for the Python of {file}, and another Python imports it.",
        cures=(
            "Install the package again with this interpreter.",
            "Take the folders of other Python versions out of PYTHONPATH.",
        ),
        proof="`python -V` shows the version to compare with the DLL's name.",
    ),
    Message(
        name="dll-load-failed",
        mechanism="shared-library",
        cue="DLL load failed",
        pattern=_IMPORT,
        meaning="Windows could not load {user}. Most often a DLL that it needs is missing or of "
        "another version; the words after the colon are Windows' own reason.",
        cures=(_RUNTIME, _ADD_FOLDER, _IMPORT_FIRST),
        proof=_BY_TRIAL,
    ),
)

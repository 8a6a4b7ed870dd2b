"""The messages of Intel's MKL, compared with the strings of libmkl_rt and of mkl-service."""

from .message import Message

_FATAL = r"MKL FATAL (?:ERROR: )?"  # a line that starts with ERROR loses it, as a log's prefix
_ONE_MKL = "Install MKL again, so that all its files are of one version and in one folder."
_SEARCH_PATH = "Drop any other MKL's folder from LD_LIBRARY_PATH, or from PATH on Windows."

MESSAGES = (
    Message(
        name="mkl-threading-layer",
        mechanism="duplicate-runtime",
        cue="MKL_THREADING_LAYER=INTEL is",
        pattern=r"MKL_THREADING_LAYER=INTEL is incompatible with {file}",
        meaning="MKL is set to use Intel's OpenMP, and GNU's {file} is already loaded. "
        "A parent process that imported MKL may have set the variable.",
        cures=(
            "Let MKL share GNU's runtime: `export MKL_THREADING_LAYER=GNU`.",
            "Import NumPy before the package that brings {file}.",
        ),
    ),
    Message(
        name="mkl-cannot-load",
        mechanism="shared-library",
        cue="MKL FATAL",
        pattern=_FATAL + r"[Cc]annot load {file}",
        meaning="MKL loads its parts at the first call, and could not load {file}. That file is "
        "missing, or belongs to another MKL than the parts that were already loaded.",
        cures=(
            _ONE_MKL,
            _SEARCH_PATH,
            "In a bundled application, ship all of MKL's libraries: no import names them.",
        ),
    ),
    Message(
        name="mkl-function",
        mechanism="shared-library",
        cue="MKL FATAL",
        pattern=_FATAL + r"Error on loading function {symbol}",
        meaning="A part of MKL lacks {symbol}, so its parts are probably of different versions.",
        cures=(_ONE_MKL, _SEARCH_PATH),
    ),
    Message(
        name="mkl-parameter",
        mechanism="shared-library",
        cue="was incorrect on entry to",
        pattern=r"MKL (?:ERROR: )?Parameter \d{1,3} was incorrect on entry to {symbol}",
        meaning="MKL refused an argument of {symbol}. Most often the data holds NaN or infinity; "
        "else the caller and MKL disagree on whether integers have 32 or 64 bits.",
        cures=("Check the input with `numpy.isfinite`.", "Unset MKL_INTERFACE_LAYER."),
    ),
)

"""The messages of an extension that was built against another NumPy."""

from .message import VERIFY_OR_BISECT, Message

_UPGRADE = "Upgrade the package whose import fails, to a release that supports this NumPy."
_REBUILD = "If you built that package yourself, build it again with `pip install --no-cache-dir`."
_NUMPY_1 = 'Go back to NumPy 1: `pip install "numpy<2"`.'
_MATCH_NUMPY = "Install the NumPy that the package was built for."


def _abi(cue: str, pattern: str, meaning: str, *cures: str) -> Message:
    return Message("numpy-abi", "package-version", cue, pattern, meaning, cures, VERIFY_OR_BISECT)


MESSAGES = (
    # NumPy, numpy/core/_multiarray_umath.py.
    _abi(
        "compiled using NumPy 1.x",
        r"compiled using NumPy 1\.x cannot be run in NumPy {found}",
        "An extension was built against NumPy 1, and NumPy {found} is installed.",
        _UPGRADE,
        _NUMPY_1,
    ),
    # Cython, in the type check that it writes into each extension.
    _abi(
        "size changed",
        r"numpy\.{name} size changed, may indicate binary incompatibility",
        "An extension was built against another NumPy than the one installed, "
        "in which numpy.{name} has another size.",
        _UPGRADE,
        _MATCH_NUMPY,
        _REBUILD,
    ),
    # NumPy, numpy/_core/include/numpy/__multiarray_api.h, for this and the next three.
    _abi(
        "compiled against",
        r"module (?:was )?compiled against (?:NumPy C-)?API version {built}",
        "An extension needs version {built} of NumPy's C API, and the installed NumPy is older.",
        "Upgrade NumPy: `pip install --upgrade numpy`.",
        "If NumPy must stay, install an older release of the package whose import fails.",
    ),
    _abi(
        "compiled against ABI",
        r"compiled against ABI version {built} but this version of numpy is {found}",
        "An extension was built for NumPy's ABI {built}, and the installed NumPy has {found}.",
        _UPGRADE,
        _MATCH_NUMPY,
        _REBUILD,
    ),
    _abi(
        "_API not found",
        r"_(?:ARRAY|UFUNC)_API not found",
        "An extension could not get NumPy's C API. "
        "Most often it was built against NumPy 1, and NumPy 2 is installed.",
        _UPGRADE,
        _NUMPY_1,
    ),
    _abi(
        "failed to import",
        r"numpy\._?core\.(?:multiarray|umath|_multiarray_umath) failed to import",
        "An extension could not start NumPy's C API, most often because it was built against "
        "another NumPy. The lines printed before this one give the reason.",
        _UPGRADE,
        _MATCH_NUMPY,
    ),
)

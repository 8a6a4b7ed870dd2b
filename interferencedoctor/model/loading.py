"""Facts about what a process loaded, and about what it could not."""

from typing import Literal

from msgspec import Struct

from ..words import file_name

# `other` is a folder, a repository or a URL: no index is known to have that package.
Installer = Literal["pip", "conda", "system", "other"]
# `older` is a DLL with all the entry points, but of an earlier version than its user would get.
Problem = Literal["missing", "symbol", "version", "tls", "unusable", "older"]
# How the loader came to a file. `path` means that it was asked for by its path. The last three
# are folders on Windows: that of the file being loaded, of python.exe, or one that Python added.
Route = Literal["variable", "rpath", "system", "preload", "path", "beside", "python", "added"]


class Release(Struct, frozen=True):
    """An installed package."""

    package: str
    version: str
    installer: Installer = "pip"

    def __str__(self) -> str:
        whose = {"conda": "conda's ", "system": "the system's "}.get(self.installer, "")
        return f"{whose}{self.package} {self.version}"


class Binary(Struct, frozen=True, omit_defaults=True):
    """A shared object or an executable."""

    path: str
    release: Release | None = None  # null: no package is known to own it
    library: str | None = None  # the name that findings give its package's module
    allocates: bool = False  # it defines malloc
    version: str = ""  # that a DLL states of itself

    @property
    def name(self) -> str:
        return file_name(self.path)

    def __str__(self) -> str:
        version = f"file version {self.version}, " if self.version else ""
        return f"{self.path} ({version}{self.release or 'no known package'})"


class LoadError(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The loader refused a file. This is what the loader and the files say about why."""

    problem: Problem
    name: str = ""  # of the shared library that is missing or wrong, as it is asked for
    wanted: str = ""  # the symbol, demangled; or the version; or what makes the file unusable
    needer: Binary | None = None
    chosen: Binary | None = None  # the copy that the loader took
    route: Route | None = None
    via: str = ""  # the variable's folder, the preloaded entry, or the file that has the RPATH
    loaded_by: str | None = None  # the library, executable or preload that had loaded it earlier
    own: Binary | None = None  # the copy that `needer` gets by itself, if that is another
    others: list[Binary] = []  # the copies that would do, `own` first
    also_missing: list[str] = []
    tls_bytes: int = 0  # that `chosen` needs


class Mismatch(Struct, frozen=True, kw_only=True):
    """A package says that it was built against another version of something."""

    built: Binary  # its file that said so, or its folder
    numpy: Release | None = None  # the installed one, if it is about NumPy's ABI
    is_for_numpy_1: bool = False  # its files show that
    others: list[Release] = []  # else the packages that the message or the stack names


class OpenMPLink(Struct, frozen=True):
    """A package's file for macOS names a copy of OpenMP."""

    user: Binary
    runtime: Binary
    is_there: bool


class Swap(Struct, frozen=True):
    """A file that the failing run had loaded and a cured run had not, and what took its place."""

    before: Binary
    after: Binary | None

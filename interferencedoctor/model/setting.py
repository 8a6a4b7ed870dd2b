"""Where an examination took place: the host, the interpreter and its libraries."""

from __future__ import annotations

from msgspec import Struct

from ..words import cpu_set, file_name
from .base import Mask


class Host(Struct, kw_only=True):
    name: str = ""
    system: str = ""
    processor: str = ""
    online_cpus: int = 1
    cores: int | None = None
    mask: Mask = "0"
    quota: float | None = None  # in CPUs: the smallest over the cgroup and its ancestors
    quota_period_ms: float = 100
    load: float | None = None
    memory_mb: int = 0

    @property
    def cpus(self) -> int:
        return len(cpu_set(self.mask))

    @property
    def limiting_quota(self) -> float | None:
        return self.quota if self.quota and self.quota < self.cpus else None

    def thread_budget(self, workers: int = 1) -> int:
        """Threads for each worker. Rounds down: a thread for a fraction of a CPU is throttled."""
        return max(1, int((self.limiting_quota or self.cpus) / workers))


class Library(Struct, kw_only=True):
    name: str
    title: str
    package: str | None = None
    version: str | None = None
    path: str = ""
    probe: str = ""  # the file given with --probe
    detail: str = ""
    threads: int | None = None
    blas: list[str] = []
    runtimes: list[str] = []  # paths of the runtimes that it loads
    objects: list[str] = []  # its own shared objects, where no probe knows its knobs
    advice: dict[str, str] = {}


class Runtime(Struct, kw_only=True):
    """A loaded threading runtime. `kind` is gomp, kmp, openblas, mkl, blis or tbb."""

    path: str
    kind: str
    package: str | None = None
    loaded_by: list[str] = []
    # As threadpoolctl sees it.
    version: str | None = None
    threads: int | None = None
    layer: str | None = None

    @property
    def file(self) -> str:
        return file_name(self.path)

    @property
    def is_openmp(self) -> bool:
        return self.kind in ("gomp", "kmp")


class FileClash(Struct, kw_only=True):
    library: str
    packages: list[str]  # as name==version
    count: int
    examples: list[str]
    on_disk: str | None  # the package whose copy is there now


class Environment(Struct, kw_only=True):
    python: str = ""
    version: str = ""
    prefixes: list[str] = []
    chosen_because: str = ""
    variables: dict[str, str] = {}
    libraries: list[Library] = []
    runtimes: list[Runtime] = []
    requirements: dict[str, str] = {}  # package to version, for all that brought a loaded shared object

    def library(self, name: str | None) -> Library:
        unlisted = Library(name=name or "", title=name or "a library")
        return next((library for library in self.libraries if library.name == name), unlisted)

    def title(self, name: str | None) -> str:
        return self.library(name).title

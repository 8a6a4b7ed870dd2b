"""Where an examination took place: the host, the interpreter and its libraries."""

import re
from collections.abc import Mapping

from msgspec import Struct

from ..words import cpu_set, file_name
from .base import Mask
from .code import Vectors
from .probe import Knob

OPENMP = ("gomp", "kmp", "vcomp")  # GNU's; Intel's or LLVM's; Microsoft's
RUNTIME_VARIABLE = re.compile(
    r"(OMP|GOMP|KMP|MKL|OPENBLAS|GOTO|BLIS|VECLIB|TVM|OPENCV|NUMBA|NUMEXPR|TBB|ORT|MXNET|XLA|JAX"
    r"|PJRT|DNNL|ONEDNN)_.*"
    r"|TF(?!_VAR_|_TOKEN_|_CLI_|_CLOUD_)_.*|.*_(THREADS?|AFFINITY|SPIN|SPINCOUNT)(_.*)?"
    r"|LD_PRELOAD|LD_LIBRARY_PATH|GLIBC_TUNABLES|CUDA_VISIBLE_DEVICES|PYTORCH_CUDA_ALLOC_CONF"
    r"|(MI|TC)?MALLOC_.*|ATEN_CPU_CAPABILITY|NPY_DISABLE_CPU_FEATURES|TOKENIZERS_PARALLELISM"
    r"|PYTHON_GIL|DYLD_.*|OBJC_DISABLE_INITIALIZE_FORK_SAFETY"
)


def runtime_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the environment variables that steer native runtimes, sorted by name."""
    return {
        name: value for name, value in sorted(variables.items()) if RUNTIME_VARIABLE.fullmatch(name)
    }


class Gpu(Struct, frozen=True):
    number: int  # as NVML counts, whatever CUDA_VISIBLE_DEVICES says
    name: str  # empty if unknown
    memory_mb: int | None  # of the instances that can be seen, if MIG splits it; null: unknown


class Host(Struct, kw_only=True):
    name: str = ""
    system: str = ""
    processor: str = ""
    vectors: Vectors | None = None  # the newest that it has
    subnormal_cost: float = 1  # of a multiplication, over that of an ordinary number
    online_cpus: int = 1
    cores: int | None = None
    mask: Mask = "0"
    quota: float | None = None  # in CPUs: the smallest over the cgroup and its ancestors
    quota_period_ms: float = 100
    load: float | None = None
    memory_mb: int = 0
    cpuset: Mask = ""  # the CPUs that its cgroup allows
    gpus: list[Gpu] = []

    @property
    def cpus(self) -> int:
        return len(cpu_set(self.mask))

    @property
    def is_windows(self) -> bool:
        return self.system.startswith("Windows")

    @property
    def limiting_quota(self) -> float | None:
        """The CPU quota, if it allows less than the mask does."""
        return self.quota if self.quota and self.quota < self.cpus else None

    def thread_budget(self, workers: int = 1) -> int:
        """Return the threads that each worker may have.

        Rounds down: a thread for a fraction of a CPU is throttled.
        """
        return max(1, int((self.limiting_quota or self.cpus) / workers))


class PinnedCaller(Struct, frozen=True):
    """The process that started the doctor from a thread with fewer CPUs than its others have."""

    pid: int
    mask: Mask  # of that thread
    room: Mask  # of all its threads


class Library(Struct, kw_only=True):
    name: str
    title: str
    package: str | None = None
    version: str | None = None
    tracker: str = ""  # where its package's metadata sends reports of bugs
    path: str = ""
    probe: str = ""  # the file given with --probe
    detail: str = ""
    threads: int | None = None
    blas: list[str] = []
    runtimes: list[str] = []  # paths of the runtimes that it loads
    objects: list[str] = []  # its own shared objects, where no probe knows its knobs
    advice: dict[str, str] = {}
    module: str | None = None  # null: a bare shared object, or a probe file by itself
    # The statements with which the program imports it, or a scan made it fail.
    imports: list[str] = []
    submodules: list[str] = []  # those with native code that a scan loaded too
    examples: dict[str, str] = {}  # as in its probe file
    knobs: list[Knob] = []
    # Variables that choose a threading layer, with their values.
    variants: dict[str, list[str]] = {}
    variables: list[str] = []  # that it reads, and whose names say that they are knobs
    documented_variables: list[str] = []  # those of them that its source names, not only a binary
    # The variables that are set, and that its files name. Known only if it holds much of the time.
    reads: list[str] = []
    optional_to: str | None = None  # the library that imports it, and does not require it
    has_workload: bool = False
    borrowed: bool = False  # scanned only as a victim for the libraries that were named
    starts_threads: bool = False
    sets_masks: bool = False
    call_ms: float | None = None  # its first workload, alone

    @property
    def purposes(self) -> set[str]:
        return {purpose for knob in self.knobs for purpose in knob.purposes.split()}


class Runtime(Struct, kw_only=True):
    """A loaded threading runtime. `kind` is one of OPENMP, or openblas, mkl, blis or tbb."""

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
        return self.kind in OPENMP


class FileClash(Struct, kw_only=True):
    library: str
    packages: list[str]  # as name==version
    count: int
    examples: list[str]
    on_disk: str | None  # the package whose copy is there now
    from_conda: list[str] = []  # of the packages, by name
    only_in: dict[str, list[str]] = {}  # by package, the shared objects that the other lacks


class Environment(Struct, kw_only=True):
    python: str = ""
    version: str = ""
    prefixes: list[str] = []
    chosen_because: str = ""
    variables: dict[str, str] = {}
    libraries: list[Library] = []
    runtimes: list[Runtime] = []
    spares: list[str] = []  # the allocators and the BLAS that are installed, and could be preloaded
    requirements: dict[str, str] = {}  # package to version, for all that were imported or loaded

    def library(self, name: str | None) -> Library:
        """Return the library of that name, or a placeholder if it is not listed."""
        for library in self.libraries:
            if library.name == name:
                return library
        return Library(name=name or "", title=name or "a library", module=name)

    def is_native(self, name: str | None) -> bool:
        """Return whether the name is of a native library. Plain Python is not listed."""
        return any(library.name == name for library in self.libraries)

    def title(self, name: str | None) -> str:
        return self.library(name).title

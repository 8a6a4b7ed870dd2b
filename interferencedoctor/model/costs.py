"""A watched program, and where its time went."""

from msgspec import Struct

from .base import Location
from .metrics import Metrics, Objective, Resource


class ShapeCost(Struct, frozen=True):
    shape: str
    first_ms: float
    steady_ms: float | None


class Line(Struct, frozen=True, kw_only=True):
    """One line of the user's code. Times leave out the user's own functions that it calls."""

    location: Location
    source: str
    call: str = ""
    library: str | None = None
    native: bool = False
    is_import: bool = False
    hits: int
    # Its time was sampled. Its hits are worked out from that if `native`, else a lower bound.
    estimated: bool = False
    sampled: bool = False  # no hit was timed, so only its total is known
    total_ms: float
    first_ms: float
    first_busy: float = 1  # CPUs that the process used during the first hit
    median_ms: float
    steady_ms: float | None = None  # the median without the first hit
    slow_steady_ms: float | None = None  # the 90th percentile without the first hit
    shapes: list[ShapeCost] = []
    caller_busy: float = 1  # the share of the time that the calling thread ran
    # By library, the CPUs' worth of its threads that worked meanwhile.
    helpers: dict[str, float] = {}
    # GPUs' worth of work from its first hit to its last; null: none is used, or none tells.
    gpus_busy: float | None = None
    # The earlier line after which those threads, or the GPU, went to work.
    queued_by: Location | None = None
    operations: int = 1  # native calls and operators in the source

    @property
    def hits_text(self) -> str:
        if self.sampled:
            return ""
        if not self.estimated:
            return f"{self.hits:,}"
        return f"~{self.hits:,}" if self.native else f"{self.hits:,}+"


class ThreadArgument(Struct, frozen=True):
    """A number of threads that the user's source asks for, or with no location the command."""

    name: str
    value: int
    location: Location | None = None


class OptionCall(Struct, frozen=True):
    """A statement of the user's with a call that takes a library's object of options."""

    call: str
    location: Location
    options: str = ""  # the variable that it hands over, if any
    module: str = ""  # as it spells the library's, if it does


class Program(Struct, kw_only=True):
    command: list[str]
    pid: int | None = None
    exit_code: int | None = None
    seconds: float = 0
    usage: Metrics = Metrics()  # of the first run
    loop: Location | None = None  # the line by which trials count a long job's iterations
    thread_arguments: list[ThreadArgument] = []  # those that are larger than the CPUs
    option_calls: list[OptionCall] = []
    ended: str = ""  # how, in words; the judge fills it in
    stacks: dict[str, list[str]] = {}
    objective: Objective | None = None  # null: it was stopped by the clock, and prints no figure
    minimises: Resource = "time"  # that of `tune --objective`
    load: str | None = None
    check: str | None = None
    options: list[str] = []  # ours, as far as another run needs them
    source: list[str] = []  # all its lines of code, if it is one short file
    source_lines: list[int] = []  # their numbers
    # A traced trial went otherwise than the first run, so it was set aside.
    untraceable: bool = False
    sets: list[
        str
    ] = []  # variables of runtimes that the command itself sets or unsets before Python starts

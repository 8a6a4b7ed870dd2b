"""The messages of the OpenMP runtimes, and of those who watch over them."""

from .message import Message

_ONE_RUNTIME = (
    "With MKL, choose a layer that needs no second runtime: `export MKL_THREADING_LAYER=GNU` "
    "on Linux, or `SEQUENTIAL`.",
    "Install builds that share one runtime, such as all from conda-forge.",
    "Use the libraries in separate processes.",
)
_NO_THREAD = (
    "The system refused OpenMP a new thread. The threads of all pools and workers together have "
    "reached a limit on processes or on memory."
)
_FEWER_THREADS = (
    "Make the pools smaller: `export OMP_NUM_THREADS=1` for each worker.",
    "Raise the limit: `ulimit -u`, `ulimit -v`, or the container's limit on processes.",
)

MESSAGES = (
    # The strings of Intel's libiomp5.so and LLVM's libomp.so, for this and the next two.
    Message(
        name="openmp-duplicate",
        mechanism="duplicate-runtime",
        cue="already initialized",
        pattern=r"(?:OMP: Error #15: )?Initializing {user}, but found {file} already initialized",
        meaning="Two OpenMP runtimes are in one process: {user} stopped it on finding that {file} "
        "had started. KMP_DUPLICATE_LIB_OK only hides that, and results may then be wrong.",
        cures=_ONE_RUNTIME,
    ),
    Message(
        name="openmp-duplicate",
        mechanism="duplicate-runtime",
        cue="OMP: Error #15",
        pattern=r"OMP: Error #15\b",
        meaning="Two OpenMP runtimes are in one process, and the second stopped it. "
        "KMP_DUPLICATE_LIB_OK only hides that, and results may then be wrong.",
        cures=_ONE_RUNTIME,
    ),
    Message(
        name="no-more-threads",
        mechanism="oversubscription",
        cue="System unable to allocate",
        pattern=r"System unable to allocate necessary resources for (?:OMP|the monitor) thread",
        meaning=_NO_THREAD,
        cures=_FEWER_THREADS,
    ),
    # The strings of GCC's libgomp.so.1, for this and the next.
    Message(
        name="no-more-threads",
        mechanism="oversubscription",
        cue="libgomp: Thread creation failed",
        pattern=r"libgomp: Thread creation failed",
        meaning=_NO_THREAD,
        cures=_FEWER_THREADS,
    ),
    Message(
        name="openmp-variable",
        mechanism="environment",
        cue="libgomp: Invalid value",
        pattern=r"libgomp: Invalid value for environ?ment variable (?=G?OMP_){name}",
        meaning="GNU OpenMP could not read {name}, and went on with its default.",
        cures=("Correct {name} or unset it. An empty value is invalid too.",),
        proof="`env -u {name} PROGRAM` no longer prints it.",
        is_secondary=True,
    ),
    # Numba, in its OpenMP threading layer.
    Message(
        name="openmp-fork",
        mechanism="fork",
        cue="already using GNU OpenMP",
        pattern=r"fork\(\) called from a process already using GNU OpenMP",
        meaning="The parent had started GNU OpenMP's threads before it forked. The child has none "
        "of them, and was ended so that it would not hang.",
        cures=(
            'Start workers with `multiprocessing.set_start_method("spawn")`.',
            "Fork before the first parallel call.",
        ),
    ),
    # threadpoolctl.py.
    Message(
        name="openmp-intel-and-llvm",
        mechanism="duplicate-runtime",
        cue="Found Intel OpenMP",
        pattern=r"Found Intel OpenMP \('libiomp'\) and LLVM OpenMP",
        meaning="Intel's and LLVM's OpenMP runtimes are both loaded. This is a warning, but "
        "together they can hang or crash.",
        cures=_ONE_RUNTIME,
        is_secondary=True,
    ),
)

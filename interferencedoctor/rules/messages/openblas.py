"""The messages of OpenBLAS, compared with the strings of the builds in NumPy's wheels."""

from .message import Message

_ONE_THREAD = "Hold it to one thread: `export OPENBLAS_NUM_THREADS=1`."

MESSAGES = (
    Message(
        name="no-more-threads",
        mechanism="oversubscription",
        cue="blas_thread_init: ",
        pattern=r"blas_thread_init: (?:pthread_create|RLIMIT_NPROC)",
        meaning="The system refused OpenBLAS a new thread. It starts one for each CPU in every "
        "process, and has reached a limit on processes or on memory.",
        cures=(
            _ONE_THREAD,
            "Raise the limit: `ulimit -u`, `ulimit -v`, or the container's limit on processes.",
            "Under an old Docker, upgrade it: its seccomp profile refuses a new glibc's threads.",
        ),
    ),
    Message(
        name="openblas-regions",
        mechanism="oversubscription",
        cue="too many memory regions",
        pattern=r"tried to allocate too many memory regions",
        meaning="More threads were inside OpenBLAS at once than it was built for.",
        cures=(_ONE_THREAD, "Call it from fewer threads: lower OMP_NUM_THREADS, or your pool."),
    ),
    Message(
        name="openblas-in-openmp",
        mechanism="oversubscription",
        cue="Detect OpenMP Loop",
        pattern=r"Detect OpenMP Loop and this application may hang",
        meaning="An OpenMP loop called an OpenBLAS that has a pool of its own, so the two pools "
        "are nested. This is a warning.",
        cures=(_ONE_THREAD, "Install a build of OpenBLAS that uses OpenMP."),
        is_secondary=True,
    ),
    Message(
        name="openblas-fork",
        mechanism="fork",
        cue="cannot install fork handler",
        pattern=r"cannot install fork handler",
        meaning="OpenBLAS could not arrange to stop its threads before a fork, so a forked child "
        "may hang. This is a warning.",
        cures=('Start workers with `multiprocessing.set_start_method("spawn")`.', _ONE_THREAD),
        is_secondary=True,
    ),
)

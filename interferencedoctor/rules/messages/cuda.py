"""The messages of CUDA's users after a fork."""

from .message import Message

_CURES = (
    'Start workers with `multiprocessing.set_start_method("spawn")`.',
    "Leave CUDA alone until after the fork. Even asking whether there is a GPU may start it.",
)
_AFTER_FORK = "The parent had started CUDA before it forked, and a child cannot use it then."

MESSAGES = (
    # PyTorch, torch/cuda/__init__.py.
    Message(
        name="cuda-fork",
        mechanism="fork",
        cue="CUDA in forked subprocess",
        pattern=r"Cannot re-initialize CUDA in forked subprocess",
        meaning=_AFTER_FORK,
        cures=(
            *_CURES,
            "With `export PYTORCH_NVML_BASED_CUDA_CHECK=1`, `is_available()` does not start it.",
        ),
    ),
    # Numba, in its binding of the driver.
    Message(
        name="cuda-fork",
        mechanism="fork",
        cue="CUDA initialized before forking",
        pattern=r"CUDA initialized before forking",
        meaning=_AFTER_FORK,
        cures=_CURES,
    ),
    # CUDA is closed source. These are its name and its words for error 3, as its users print them.
    Message(
        name="cuda-fork",
        mechanism="fork",
        cue="initialization error",
        pattern=r"(?:CUDA (?:driver )?error|cudaErrorInitializationError|"
        r"CUDA_ERROR_NOT_INITIALIZED): initialization error",
        meaning="CUDA could not start in this process. In a worker, that is most often because "
        "the parent had started it before the fork; in the main process, look at the driver.",
        cures=_CURES,
    ),
)

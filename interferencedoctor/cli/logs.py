"""What the doctor is doing: on stderr if asked for, and in a file after an internal error."""

import logging
import tempfile
from collections import deque

from . import streams

_LOGGER = logging.getLogger("interferencedoctor")
_LEVELS = (logging.CRITICAL, logging.INFO, logging.DEBUG)
_recent: deque[str] = deque(maxlen=2000)


class _Handler(logging.Handler):
    def __init__(self, shown: int) -> None:
        super().__init__()
        self._shown = shown
        self.setFormatter(logging.Formatter("[%(relativeCreated)7.0f ms] %(module)s: %(message)s"))

    def emit(self, record: logging.LogRecord) -> None:
        _recent.append(self.format(record))
        if record.levelno >= self._shown:
            streams.note(_recent[-1])


def start(verbosity: int) -> None:
    shown = _LEVELS[min(verbosity, 2)]
    _LOGGER.handlers[:] = [_Handler(shown)]
    _LOGGER.setLevel(min(shown, logging.INFO))
    # Short of memory, hashlib logs a traceback for each hash that it cannot load.
    logging.basicConfig(handlers=[logging.NullHandler()])


def save_failure() -> str:
    """Write the latest steps and the exception at hand to a file, and say where it is.

    Only its owner can read the file.
    """
    if not _LOGGER.handlers:
        start(0)
    _LOGGER.exception("internal error")
    try:
        with tempfile.NamedTemporaryFile(
            "wb", prefix="interference-doctor-", suffix=".log", delete=False
        ) as file:
            file.write("\n".join([*_recent, ""]).encode(errors="replace"))
    except OSError as error:
        return f"Its log could not be written ({error.strerror}); -v shows it."
    return f"Please report it with the log, which is not redacted: {file.name}"

"""The command line. Heavy modules are imported late, so that `--help` answers at once."""

import errno
import signal
import sys
from collections.abc import Sequence

from ..errors import UsageError
from . import arguments, logs, shortages, streams

BAD_INPUT = 2
COULD_NOT_TELL = 3
_RESERVE = 2 << 20  # bytes, with which to say that memory has run out
_BAD_PATH = (errno.ENAMETOOLONG, errno.EACCES, errno.ELOOP)


def main(argv: Sequence[str] | None = None) -> int:
    streams.prepare()
    shortages.keep_finalisers_quiet()
    # SIGINT too: a shell's background job starts with it ignored, and a program under `run` would
    # inherit that.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    reserve = b""
    try:
        reserve = bytes(_RESERVE)
        options = arguments.parse(list(sys.argv[1:] if argv is None else argv))
        logs.start(options.verbose)
        from .commands import COMMANDS

        return COMMANDS[options.command](options)
    except UsageError as error:
        streams.complain(str(error))
        return BAD_INPUT
    except KeyboardInterrupt:
        streams.complain("interrupted before there was anything to report")
        return COULD_NOT_TELL
    except Exception as error:
        del reserve
        if isinstance(error, OSError) and error.errno in _BAD_PATH and error.filename:
            streams.complain(f"cannot use {error.filename}: {error.strerror}")
            return BAD_INPUT
        if shortage := shortages.behind(error):
            streams.complain(f"could not go on: {shortage}")
            return COULD_NOT_TELL
        # Python would exit with 1, which a gate reads as a finding.
        streams.complain(f"internal error, and no finding: {error!r:.200}. {logs.save_failure()}")
        return COULD_NOT_TELL

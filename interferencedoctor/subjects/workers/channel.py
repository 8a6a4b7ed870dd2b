"""Sends commands to one worker process and reads its answers.

Every wait has a deadline. A crash or a hang is a result.
"""

import contextlib
import json
import logging
import os
import queue
import re
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ...bundled import MARK, START
from ...errors import OutOfTime, WorkerFailed
from ...exit_codes import killer
from ...model.failure import Failure, FailureKind
from ...platforms import stacks
from ...platforms.background import Background
from ...platforms.current import system
from ...platforms.os_errors import tolerated
from ...platforms.reaper import Reaper, kill_group
from ...platforms.threads import family_cpu
from ...symbols import with_short_symbols

_log = logging.getLogger(__name__)
FLOOD_BYTES = 2 << 20
_TAIL_BYTES = 8000
_FAULT_DUMP = re.compile("Fatal Python error|Windows fatal exception")
_ASLEEP_CPU = 0.015  # seconds between two looks, up to which a worker counts as asleep


@dataclass(frozen=True)
class Patience:
    """Seconds to wait for a process that uses no CPU, and for one that does."""

    asleep: float
    busy: float


def exit_text(code: int) -> str:
    name = killer(code)
    return f"killed by {name}" if name else f"exited with status {code}"


class Channel:
    def __init__(
        self, python: str, env: Mapping[str, str], reaper: Reaper, stopped: Callable[[], bool]
    ) -> None:
        self._reaper = reaper
        self._stopped = stopped
        pipe = subprocess.PIPE
        self._family = system.new_family()
        self._process = self._family.start(
            [python, str(START), "worker"],
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=env,
            start_new_session=True,
        )
        self._is_launched = system.is_launcher(python)
        self.pid = self._process.pid  # a launcher's, until `greet`
        reaper.watch(self.pid)
        self._answers: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._tail = b""
        self._printed = 0  # bytes
        self._closed = False
        self._answer_reader = Background(self._read_answers)
        self._output_reader = Background(self._read_output)

    def _read_answers(self) -> None:
        assert self._process.stdout
        with self._process.stdout as stream:
            while line := stream.readline(8 << 20):
                if line.startswith(MARK) and line.endswith(b"\n"):
                    self._answers.put(line[len(MARK) :])
        self._answers.put(b"")

    def _read_output(self) -> None:
        assert self._process.stderr
        with self._process.stderr as stream:
            while chunk := os.read(stream.fileno(), 1 << 16):
                self._tail = (self._tail + chunk)[-_TAIL_BYTES:]
                self._printed += len(chunk)

    @property
    def alive(self) -> bool:
        return not self._closed and self._process.poll() is None

    @property
    def output(self) -> str:
        """The end of what it has printed since the last command."""
        return self._tail.decode(errors="replace").replace(os.linesep, "\n")

    def last_words(self) -> str:
        """Return its last few lines of output before any dump of faulthandler's, as one line."""
        lines = _FAULT_DUMP.split(self.output)[0].strip().splitlines()
        # A runtime's hint is long, and may advise what is no cure.
        kept = [line.strip() for line in lines[-4:] if not line.startswith("OMP: Hint")]
        return " ".join(kept)[-600:]

    def send(self, command: str | None, **arguments: Any) -> None:
        """Send a command. None asks the worker to exit."""
        assert self._process.stdin
        self._tail = b""
        self._printed = 0
        _log.debug("worker %d: %s %s", self.pid, command or "exit", arguments or "")
        line = json.dumps(arguments | {"command": command}) if command else ""
        # If it has died, `receive` will say how.
        with contextlib.suppress(OSError, ValueError):
            self._process.stdin.write(line.encode() + b"\n")
            self._process.stdin.flush()

    def receive(self, patience: Patience) -> Any:
        """Return the next answer. Raise WorkerFailed for an error, a crash or a hang."""
        line = self._wait(patience, self._next_answer)
        if not line:
            self._wait(patience, self._exit_code)
            raise self._crash()
        answer = json.loads(line)
        if "error" in answer:
            message = with_short_symbols(answer["error"])
            failure = Failure(kind="error", message=message, stack=answer["stack"])
            raise WorkerFailed(failure, causes=answer["causes"], dlls=answer["dlls"])
        return answer["value"]

    def greet(self, patience: Patience) -> None:
        """Wait for the worker's first answer, which is its id."""
        pid = self.receive(patience)
        if self._is_launched:
            self.pid = pid

    def finish(self, patience: Patience) -> None:
        """Let it exit as a program would, running every library's exit handlers."""
        self.send(None)
        if self._wait(patience, self._exit_code):
            raise self._crash()
        self.kill()

    def _next_answer(self) -> bytes | None:
        """Return the next answer, an empty one if the worker has ended, or None for none yet."""
        with contextlib.suppress(queue.Empty):
            return self._answers.get(timeout=0.1)
        # A child of the worker may keep the pipe open after the worker's death.
        if self._process.poll() is not None and self._answers.empty():
            return b""
        return None

    def _exit_code(self) -> int | None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self._process.wait(0.1)
        return None

    def _wait(self, patience: Patience, poll: Callable[[], Any]) -> Any:
        """Poll until there is a result, unless the worker hangs or floods its output."""
        start = last_active = last_look = time.monotonic()
        cpu_before = None
        while True:
            result = poll()
            self._answer_reader.check()
            self._output_reader.check()
            if self._stopped():
                raise OutOfTime
            if self._printed > FLOOD_BYTES:
                message = f"printed over {FLOOD_BYTES >> 20} MB: {self.last_words()[:200]}"
                raise self._abandon("flood", message)
            if result is not None:
                return result

            # Look rarely, since that costs CPU time and the worker may be timing.
            now = time.monotonic()
            if now - last_look <= 1:
                continue
            last_look = now
            cpu = family_cpu(self.pid)
            if cpu_before is not None and cpu - cpu_before > _ASLEEP_CPU:
                last_active = now
            cpu_before = cpu
            if now - last_active > max(patience.asleep, 1.5) or now - start > patience.busy:
                how = "asleep" if now > last_active else "busy"
                raise self._abandon("hang", f"no answer after {now - start:.0f} s, {how}")

    def _abandon(self, kind: FailureKind, message: str) -> WorkerFailed:
        stack = stacks.shown(stacks.main_stack(self.pid)) if kind == "hang" else []
        self.kill()
        return WorkerFailed(Failure(kind=kind, message=message, stack=stack))

    def _crash(self) -> WorkerFailed:
        code = self._process.returncode
        self.kill()
        self._output_reader.check(wait=1)
        message = ": ".join(filter(None, [exit_text(code), self.last_words()]))
        stack = stacks.shown(stacks.fault_stack(self.output))
        return WorkerFailed(Failure(kind="crash", message=message, stack=stack), killed=code == -9)

    def set_frozen(self, frozen: bool) -> None:
        if self._closed:
            return
        with tolerated("freezing"):
            system.set_frozen(self.pid, frozen)

    def start_killing(self) -> None:
        kill_group(self._process.pid)
        self._family.kill()

    def kill(self) -> None:
        if self._closed:
            return
        self._closed = True
        self.start_killing()
        self._process.wait()
        self._reaper.forget(self._process.pid)
        with contextlib.suppress(OSError):
            assert self._process.stdin
            self._process.stdin.close()

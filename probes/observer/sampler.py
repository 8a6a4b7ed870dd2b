"""A thread that looks, now and then, at where the program's threads are and what has changed.

It takes no signal, has a table of descriptors of its own, and lets no garbage collection start in
itself.
"""

from __future__ import annotations

import _signal
import ctypes
import gc
import os
import sys
from _thread import allocate_lock, get_ident, start_new_thread  # before gevent replaces them
from time import perf_counter, sleep, thread_time
from types import CodeType, FrameType
from typing import Any, Callable, List, Tuple

from .. import state
from ..tolerance import tolerating
from .activity import Snapshot, waits_for_gil
from .crashes import is_crashing
from .objects import module_globals
from .process import Process, line_of
from .sites import SLOW, Site, Stack
from .state_tracker import Step
from .steps import Steps, once
from .threads import own_tid
from .unseen import hide_this_thread

if state.WINDOWS:
    from ..windows import name_this_thread

NAME = b"doctor-sampler"  # by which the watcher outside leaves it out
_PR_SET_NAME = 15
_CLOSE_RANGE, _UNSHARE = 436, 2
_SIGNALS = (
    [*range(1, 32), *range(_signal.SIGRTMIN + 1, _signal.NSIG)] if state.LINUX else range(1, 32)
)
# Seconds between samples. They grow with the time since the last import.
_SHORTEST, _LONGEST = 0.002, 0.025
_SHARE, _ALLOWANCE = 0.01, 0.1  # of the time, and seconds, for sampling
_NO_COLLECTION = 1_000_003  # a threshold that is not reached
_EARLIER_LINES, _LINES_OF_A_LOOP = 8, 30

Calls = List[Tuple[CodeType, int, Any]]  # code, line and the name of the module; outermost first


def has_subinterpreter() -> bool:
    return bool(
        ctypes.pythonapi.PyInterpreterState_Head() != ctypes.pythonapi.PyInterpreterState_Main()
    )


def can_sample() -> bool:
    """Tell whether other threads' frames may be read.

    That can crash a Python whose GIL is off, or one that has a subinterpreter.
    """
    return state.has_gil() and not has_subinterpreter()


def _calls(frame: FrameType | None, foreign_files: set[str]) -> Calls:
    calls = []
    while frame:
        code = frame.f_code
        line = 0 if code.co_filename in foreign_files else line_of(frame)
        calls.append((code, line, frame.f_globals.get("__name__")))
        frame = frame.f_back
    return calls[::-1]


def _is_only_sampled(site: Site) -> bool:
    return bool(site.times_seen and not site.hits and not site.statement.imports)


def _merged(steps: list[dict[str, Any]]) -> dict[str, Any]:
    """Return one step for what any of several threads may have done."""
    if len(steps) == 1:
        return steps[0]
    lines = [line for step in steps for line in step.get("candidates", [step])]
    candidates = [line for line in lines if "place" in line]
    return dict(steps[0], libraries=[], estimated=True, candidates=candidates)


class Sampler:
    def __init__(self, process: Process, on_sample: Callable[[list[Site]], None]) -> None:
        """`on_sample` is told of the lines that were seen while no hit of them was being timed."""
        self._process, self._on_sample = process, on_sample
        self._given_mask, self._threshold = state.mask(), gc.get_threshold()[0]
        self.forked()

    def forked(self) -> None:
        if gc.get_threshold()[0] == _NO_COLLECTION:  # native code forked in the midst of a sample
            gc.set_threshold(self._threshold)
        self._alive = allocate_lock()
        self._bell = allocate_lock()  # it is released to end the thread
        self._bell.acquire()
        self._tid = 0
        self._began = self._sampled_at = self._due = perf_counter()
        self._spent = self._waited = 0.0
        self._position: object = None

    def start(self) -> None:
        if not self._alive.acquire(False):
            return
        self._bell.acquire(False)
        blocked = _signal.pthread_sigmask(_signal.SIG_BLOCK, ()) if os.name == "posix" else None
        try:
            if blocked is not None:  # the thread inherits this
                _signal.pthread_sigmask(_signal.SIG_BLOCK, _SIGNALS)
            start_new_thread(self._run, ())
        except RuntimeError as error:  # out of threads, or at shutdown
            self._alive.release()
            self._process.journal.tell("dropped", name=repr(error))
        finally:
            if blocked is not None:
                _signal.pthread_sigmask(_signal.SIG_SETMASK, blocked)

    def stop(self) -> None:
        """End the thread, and wait until the kernel no longer counts it.

        Python warns of a fork in a process that has threads.
        """
        with tolerating(RuntimeError):
            self._bell.release()
        if self._alive.acquire(True, 1.0):
            self._alive.release()
        deadline = perf_counter() + 0.2
        while os.path.exists(f"/proc/self/task/{self._tid}") and perf_counter() < deadline:
            sleep(0.00005)

    def _run(self) -> None:
        """Take samples until the bell rings.

        A collection here would run the program's finalizers in the wrong thread. So the threshold
        is out of reach during a sample, and nothing is allocated between two.
        """
        work, take_turn = self._keep_apart, self._take_turn
        try:
            while True:
                self._threshold = gc.get_threshold()[0]
                gc.set_threshold(_NO_COLLECTION)
                try:
                    delay, work = work(), take_turn
                finally:
                    if gc.get_threshold()[0] == _NO_COLLECTION:  # or the program has set its own
                        gc.set_threshold(self._threshold)
                if self._bell.acquire(True, delay):
                    return
        except Exception as error:
            self._process.journal.tell("dropped", name=repr(error))
        finally:
            self._alive.release()

    def _keep_apart(self) -> float:
        """Set the thread up, and return the time to the first sample.

        With descriptors of its own, it neither takes a number from the program nor writes to the
        program's file.
        """
        if state.LINUX:
            state.QUICK_LIBC.prctl(_PR_SET_NAME, NAME, 0, 0, 0)
            state.QUICK_LIBC.syscall(_CLOSE_RANGE, 3, -1, _UNSHARE)
            state.QUICK_LIBC.syscall(_CLOSE_RANGE, 0, 2, _UNSHARE)
            with tolerating(OSError):
                os.sched_setaffinity(0, self._given_mask)
        if state.WINDOWS:
            name_this_thread(NAME.decode())
        hide_this_thread()
        self._tid = own_tid()
        self._process.tracker.note_python_thread(get_ident(), self._tid)
        self._process.tracker.origins.learn()
        return self._delay(0)

    def _take_turn(self) -> float:
        """Take a sample, unless another thread is looking. Return the time to the next one."""
        began, lock = thread_time(), self._process.looking.lock
        if state.WINDOWS and self._process.journal.take_interrupt():
            ctypes.CDLL("ucrtbase")["raise"](_signal.SIGINT)  # as Ctrl-C does
        if not self._only_imports() and lock.acquire(False):
            try:
                self._sample(was_forced=self._wait_for_gil() > 0.8 * sys.getswitchinterval())
            finally:
                lock.release()
        return self._delay(thread_time() - began)

    def _wait_for_gil(self) -> float:
        """Return by how many seconds this sample is late, less the wait for a CPU."""
        return perf_counter() - self._due - (state.thread_wait(self._tid) - self._waited)

    def _only_imports(self) -> bool:
        """Tell whether the one thread is importing a library, which the import hook sees to."""
        threads = list(self._process.threads.values())
        if len(threads) != 1 or self._process.tracker.threads_changed():
            return False
        chain = threads[0].chain()
        return bool(chain) and self._process.imported.issuperset(chain)

    def _delay(self, cost: float) -> float:
        now = perf_counter()
        self._spent += cost
        delay = min(max((now - self._process.last_import) / 10, _SHORTEST), _LONGEST)
        if any(steps.importing for steps in list(self._process.threads.values())):
            delay = _LONGEST / 4
        if self._spent > _ALLOWANCE + _SHARE * (now - self._began):
            delay = max(delay, min(cost / _SHARE, 1.0))
        delay *= 0.75 + now * 1e6 % 1 / 2  # uneven, so as not to fall in step with the program
        self._due, self._waited = now + delay, state.thread_wait(self._tid)
        return delay

    def _sample(self, was_forced: bool) -> None:
        """Take one sample. `was_forced`: the GIL was taken from a thread that ran Python code."""
        process, now = self._process, perf_counter()
        seconds, self._sampled_at = now - self._sampled_at, now
        # Nothing hands the GIL over until the state is read, so it belongs to these very stacks.
        threads = self._threads()
        masks = {steps: state.mask(steps.tid) for steps in threads if steps.tid}
        is_unchanged = process.tracker.is_unchanged()
        importing = [
            steps for steps in list(process.threads.values()) if steps.importing and steps.chain()
        ]
        at_work = [steps for steps in threads if steps not in importing and not steps.is_busy]
        stacks = {steps: self._stack(threads[steps]) for steps in at_work}
        untimed = {}
        for steps, stack in stacks.items():
            if stack and stack[-1] is not steps.timed:
                untimed[steps] = stack
        if not was_forced:
            self._take_snapshot(untimed, now)
        self._tell_position(stacks, was_forced)
        for steps, stack in untimed.items():
            self._count(steps, stack, now, seconds)
        if any(len(stack) < len(steps.stack) for steps, stack in stacks.items()):
            process.journal.task_done(now)
        moves = {steps: steps.move_to(stack) for steps, stack in stacks.items()}
        for steps, step in moves.items():
            steps.note_mask(masks.get(steps, []), step)
        for steps in importing:
            steps.announce_imports()
        process.tracker.note_origins()
        if moves and len(moves) == len(threads) and not is_unchanged:
            self._check_process(moves)
        self._on_sample([stack[-1] for stack in untimed.values()])
        if now > process.journal.next_save:
            process.save()

    def _threads(self) -> dict[Steps, Calls]:
        """Return each thread's calls.

        Frames and globals would keep objects alive, so they are dropped before anything can hand
        the GIL over.
        """
        process = self._process
        if not can_sample():
            return {}
        threads = {
            ident: _calls(frame, process.foreign_files)
            for ident, frame in sys._current_frames().items()
        }
        del threads[get_ident()]
        for ident in list(process.threads):
            if ident not in threads and process.threads[ident].tid != process.journal.pid:
                process.threads.pop(ident, None)
        return {self._steps_of(ident): calls for ident, calls in threads.items()}

    def _steps_of(self, ident: int) -> Steps:
        process = self._process
        tid, known = process.tracker.tids.get(ident, 0), process.threads.get(ident)
        if not known or known.tid != tid:
            known = process.threads[ident] = Steps(process, tid, self._mask_at_birth(tid))
        return known

    def _mask_at_birth(self, tid: int) -> list[int]:
        """Guess a new thread's first mask. One that no other thread has was set since it began."""
        masks = [steps.mask for steps in list(self._process.threads.values())]
        mask = state.mask(tid)
        return mask if mask in masks or not masks else masks[0]

    def _stack(self, calls: Calls) -> Stack:
        """Return the user's lines among the calls.

        The innermost gets its library: by its names, or else by the Python code that it has called.
        """
        process, stack = self._process, []
        called = None
        for depth, (code, line, module) in enumerate(calls):
            function = None
            if code.co_filename not in process.foreign_files:
                function = process.function(code, module_globals(module), is_outermost=not depth)
            if function:
                stack.append(function.sampled_site(line))
                called = None
            elif stack and not called:
                called = process.ownership.library(module)
        for site in stack[-1:]:
            if site.times_seen < 3 and not site.hits:
                site.find_libraries(process.owners, site.function.globals())
            if called and called not in site.libraries and (site.is_opaque or not site.libraries):
                site.libraries, site.is_opaque = (called,), False
        return stack

    def _count(self, steps: Steps, stack: Stack, now: float, seconds: float) -> None:
        site = stack[-1]
        is_back = site.times_seen and site not in steps.stack
        if not site.times_seen and not site.hits and site.loop:
            self._list_loop(site, *site.loop)
        site.repeats = bool(site.repeats or is_back or any(caller.loop for caller in stack))
        share = min(seconds, now - self._process.last_import + _SHORTEST)
        for earlier in steps.stack[-1:]:
            if earlier is not site and _is_only_sampled(earlier):
                share /= 2  # the thread moved on at some moment between the two samples
                earlier.sampled += share
        site.add_sighting(now, share)
        if steps.timed:
            steps.strayed += seconds

    def _list_loop(self, site: Site, first: int, last: int) -> None:
        """List a loop's library lines. A quick one may keep a pool awake, and never be sampled."""
        if not self._process.imported:
            return
        function = site.function
        siblings = function.source.siblings(site.statement.line)
        lines = [line for line in siblings if first <= line <= last]
        for other in map(function.site, lines[:_LINES_OF_A_LOOP]):
            other.find_libraries(self._process.owners, function.globals())
            if other.libraries:
                other.is_listed = other.repeats = True

    def count_last_moments(self, steps: Steps) -> None:
        """Give the time since the last sample to the line that the thread was then seen at."""
        for site in steps.stack[-1:]:
            if _is_only_sampled(site):
                site.sampled += min(perf_counter() - self._sampled_at, 2 * _LONGEST)

    def _take_snapshot(self, untimed: dict[Steps, Stack], now: float) -> None:
        """Note which threads work for the sampled lines.

        Only a call that lasts a while can keep a pool busy, so a shorter one is first given time to
        return.
        """
        wanted = {}
        for steps, stack in untimed.items():
            site = stack[-1]
            if steps.tid and now >= site.next_sample and site.statement.operations:
                wanted[steps.tid] = site
        if not wanted:
            return
        while perf_counter() < now + SLOW:
            pass
        callers = [steps.tid for steps in list(self._process.threads.values())]
        snapshot = Snapshot(callers, self._process.tracker.helpers)
        samples = {site: snapshot.of(tid) for tid, site in wanted.items()}
        for site, sample in samples.items():
            if sample:
                earlier = self._earlier(site) if sample["awake"] else []
                site.add_sample(now, dict(sample, first=False, earlier=earlier))

    def _earlier(self, site: Site) -> list[tuple[str, tuple[str, int]]]:
        """Return the library lines that stand before a line, the nearest first."""
        function = site.function
        siblings = function.source.siblings(site.statement.line)
        lines = [line for line in siblings if line < site.statement.line]
        found = []
        for earlier in map(function.site, lines[::-1][:_EARLIER_LINES]):
            earlier.find_libraries(self._process.owners, function.globals())
            if earlier.libraries and not earlier.statement.imports:
                found.append((earlier.libraries[0], earlier.place))
        return found

    def _check_process(self, moves: dict[Steps, Step]) -> None:
        tracker = self._process.tracker
        if self._process.is_traced and is_crashing(self._process.folder):
            return
        step = once(lambda: _merged([move() for move in moves.values()]))
        if tracker.note_process(step, thorough=False):
            in_library = (steps for steps in moves if steps.stack and steps.stack[-1].libraries)
            starter = next(in_library, next(iter(moves)))
            tracker.note_threads(step, starter.mask, starter.float_mode or "default")
            self._process.on_change()

    def _tell_position(self, stacks: dict[Steps, Stack], was_forced: bool) -> None:
        """Tell the position whenever the program has got on, which shows that it does not hang."""
        sites = [stack[-1] for stack in stacks.values() if stack]
        position = [(site, site.hits) for site in sites]
        runs_python = was_forced and any(waits_for_gil(steps.tid) for steps in stacks)
        if sites and (runs_python or position != self._position):
            site = max(sites, key=lambda site: bool(site.libraries))
            self._process.journal.tell_position(site.step())
        self._position = position

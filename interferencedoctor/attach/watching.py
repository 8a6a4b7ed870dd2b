"""Watches for some seconds, takes stacks, and makes the record."""

import os
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import psutil
from msgspec.structs import replace

from ..errors import UsageError
from ..model.costs import Program
from ..model.failure import Failure
from ..model.record import Record
from ..model.watch import Origin, Process, Stop, Watch
from ..platforms import gpus, os_errors, stacks
from ..platforms.current import system
from ..platforms.stacks import Frame
from ..progress import Progress
from ..rules.confinement import room
from ..stages import Stage, platform_misses, recording, run_stages
from ..watch import from_outside, summary
from ..watch.code import code_of, library_run_by
from ..watch.hangs import Halt, Hangs, library_frames
from ..watch.libraries import Libraries
from ..watch.sampler import Sampler
from ..watch.watcher import Key, Watcher
from ..words import count, cpu_list
from . import outside
from .origins import origin

_MOST_DUMPED, _MOST_SAMPLED = 8, 2  # processes


@dataclass
class _Stacks:
    # By process and Python thread.
    dumps: dict[int, dict[int, list[Frame]]] = field(default_factory=dict)
    samples: dict[int, Counter[tuple[Frame, ...]]] = field(default_factory=dict)

    def python_threads(self) -> set[Key]:
        keys: set[Key] = set()
        for pid, dump in self.dumps.items():
            keys.update((pid, tid) for tid in dump)
        return keys


def _target(pid: int) -> psutil.Process:
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            raise UsageError(f"process {pid} has ended; its parent has yet to collect it")
        if pid == os.getpid() or not process.cmdline():
            raise UsageError(f"process {pid} is not a program that can be watched")
        process.environ()
    except (psutil.NoSuchProcess, ValueError, OverflowError):
        raise UsageError(f"there is no process {pid}") from None
    except psutil.AccessDenied:
        if not system.has_our_user(process):
            raise UsageError(
                f"process {pid} is not ours to read; run the doctor as its owner, or with sudo"
            ) from None
    return process


def _take_stacks(watcher: Watcher, taken: _Stacks) -> None:
    """Take the processes' stacks. Call it after the watch, because py-spy pauses its target.

    One stack of a crowded process may be chance, so the busiest are sampled as well.
    """
    at_work: Counter[int] = Counter()
    for look in watcher.looks:
        if len(look.threads) > 1:
            at_work.update(pid for pid, _ in look.threads)
    busiest = [pid for pid, _ in at_work.most_common(_MOST_SAMPLED)]

    def take(pid: int) -> None:
        try:
            taken.dumps[pid] = stacks.dump(pid)
            if pid in busiest:
                taken.samples[pid] = stacks.sample(pid)
        except stacks.NoStacks as reason:
            os_errors.note("stacks", "", str(reason))

    first = (watcher.pid, *busiest)
    pids = sorted(watcher.now, key=lambda pid: pid not in first)
    with ThreadPoolExecutor(_MOST_SAMPLED + 1) as pool:
        list(pool.map(take, pids[:_MOST_DUMPED]))


def _watch(watcher: Watcher, hangs: Hangs, seconds: float, taken: _Stacks) -> Stop | None:
    deadline = time.perf_counter() + seconds
    try:
        while watcher.pid in watcher.now:
            now = time.perf_counter()
            if now >= deadline:
                break
            pause = max(0.1, watcher.next_look - now)
            time.sleep(min(pause, deadline - now))
            watcher.look()
            hangs.update()
        hangs.examine_spells()
        _take_stacks(watcher, taken)
    except KeyboardInterrupt:
        return "interrupt"
    finally:
        watcher.stop_sampling()
    return None if watcher.pid in watcher.now else "vanished"


def _library_names(libraries: Libraries, frames: Sequence[Frame]) -> list[str]:
    """Return the libraries whose native code a stack stands in, innermost first."""
    return libraries.names([frame.file for frame in library_frames(frames)])


def _process(watcher: Watcher, libraries: Libraries, pid: int, taken: _Stacks) -> Process:
    main = taken.dumps.get(pid, {}).get(pid, [])
    samples = taken.samples.get(pid) or {tuple(main): 1}
    seen_in: Counter[str] = Counter()
    for frames, times in samples.items():
        names = _library_names(libraries, frames)
        if names:
            seen_in[names[0]] += times
    return Process(
        pid=pid,
        parent=watcher.parents[pid],
        forked=system.is_forked(pid),
        joining=bool(system.wait_of(pid, pid)),
        seen_in=dict(seen_in),
        seen_at=outside.users_line(main),
    )


def _failure(libraries: Libraries, halt: Halt) -> Failure:
    names = _library_names(libraries, halt.frames)
    if not names and halt.frames:
        module = libraries.installed_as(halt.frames[0].file)
        if module:
            names = [module]
    library = names[0] if names else None
    where = outside.users_line(halt.frames)
    return Failure(
        pid=halt.pid,
        kind=halt.kind,
        message=str(halt),
        library=library,
        step="the program",
        stack=stacks.shown(halt.frames),
        libraries=names,
        called=library,
        location=where,
        certain=halt.certain,
    )


def _record_masks(watcher: Watcher, started: Origin | None, record: Record) -> None:
    """Record the CPUs that the processes were given, and the masks that narrowed them."""
    given = watcher.cpus_of(watcher.pid)
    if started and started.direct and not started.launcher:
        given = room(started, given)
    masks = [life.total.mask for life in watcher.lives.values()]
    record.host.mask = cpu_list(given.union(*masks)) or record.host.mask
    record.changes = []
    for pid in watcher.parents:
        record.changes += summary.pins(watcher, pid, given)


def _program(watcher: Watcher, command: list[str], taken: _Stacks) -> Program:
    """Describe the watched program, with the stack of each Python thread, the busiest first."""
    seconds = round(watcher.looked - watcher.began, 2)
    program = Program(command=command, pid=watcher.pid, seconds=seconds)
    cpu = {key: life.total.cpu for key, life in watcher.lives.items()}
    for pid, tid in sorted(taken.python_threads(), key=lambda key: (-cpu.get(key, 0), key)):
        program.stacks[f"process {pid}, thread {tid}"] = stacks.shown(taken.dumps[pid][tid])
    return program


def _observe(process: psutil.Process, seconds: float, record: Record, progress: Progress) -> None:
    watcher = Watcher(process.pid)
    watcher.look()
    command, record.environment, libraries = outside.describe(process, list(watcher.now))
    python = record.environment.python or "an unknown program"
    progress.say(f"Examining process {process.pid}, of {python}")
    progress.status(f"watching {count(len(watcher.now), 'process')} for {seconds:g} s")
    started = origin(process)

    # Afresh, since reading its files has taken time, and a CPU.
    watcher = Watcher(process.pid, Sampler(may_stop=False, reads_subnormals=False))
    watcher.look()
    hangs = Hangs(watcher, after=float("inf"))
    taken = _Stacks()
    stopped = _watch(watcher, hangs, seconds, taken)

    pools, members = from_outside.pools(watcher, taken.python_threads())
    samples = [sample for look in watcher.looks for sample in look.samples]
    code = code_of(samples, members, libraries, system.root_of(process.pid))
    for number, pool in enumerate(pools):
        owner = library_run_by(code, number) or library_run_by(code, number, "spin")
        pools[number] = replace(pool, owner=owner)
    halts = [halt for halt in hangs.confirmed(0.8 * seconds) if halt.forked or halt.certain]
    watch = Watch(
        stopped=stopped,
        processes=[_process(watcher, libraries, pid, taken) for pid in watcher.parents],
        pools=pools,
        origin=started,
        windows=summary.windows(watcher, members),
        failures=[_failure(libraries, halt) for halt in halts],
        code=code,
    )
    record.watch = summary.with_memory(watch, watcher)
    _record_masks(watcher, started, record)
    record.host.gpus = gpus.describe()
    record.threads = summary.thread_table(watcher, pools, members)
    record.program = _program(watcher, command, taken)


def attach(pid: int, seconds: float, progress: Progress) -> Record:
    process = _target(pid)
    with recording("attach", pid) as record:
        record.coverage.missed += platform_misses()
        stage = Stage("watch", partial(_observe, process, seconds, record, progress))
        run_stages([stage], record, Progress())
    return record

"""Watches for some seconds, takes stacks, and makes the record."""

import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import psutil

from ..errors import UsageError
from ..model.costs import Program
from ..model.failure import Failure
from ..model.record import Record
from ..model.watch import Process, Stop, Watch
from ..platforms import gpus, os_errors, stacks
from ..platforms.current import system
from ..platforms.stacks import Frame
from ..progress import Progress
from ..rules.confinement import room
from ..stages import Stage, platform_misses, recording, run_stages
from ..watch import summary
from ..watch.hangs import Halt, Hangs, is_forked, library_frames
from ..watch.libraries import Libraries
from ..watch.watcher import Watcher
from ..words import count, cpu_list
from . import outside
from .origins import origin

_MOST_DUMPED, _MOST_SAMPLED = 8, 2  # processes


@dataclass
class _Stacks:
    dumps: dict[int, dict[int, list[Frame]]] = field(
        default_factory=dict
    )  # by process and Python thread
    samples: dict[int, Counter[tuple[Frame, ...]]] = field(default_factory=dict)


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
    """After the watch, because py-spy pauses its target. One stack of a crowded process may be chance."""
    at_work = Counter(
        pid for look in watcher.looks for pid, _ in look.threads if len(look.threads) > 1
    )
    busiest = [pid for pid, _ in at_work.most_common(_MOST_SAMPLED)]

    def take(pid: int) -> None:
        try:
            taken.dumps[pid] = stacks.dump(pid)
            if pid in busiest:
                taken.samples[pid] = stacks.sample(pid)
        except stacks.NoStacks as reason:
            os_errors.note("stacks", "", str(reason))

    with ThreadPoolExecutor(_MOST_SAMPLED + 1) as pool:
        list(
            pool.map(
                take,
                sorted(watcher.now, key=lambda pid: pid not in (watcher.pid, *busiest))[
                    :_MOST_DUMPED
                ],
            )
        )


def _watch(watcher: Watcher, hangs: Hangs, seconds: float, taken: _Stacks) -> Stop | None:
    deadline = time.perf_counter() + seconds
    try:
        while watcher.pid in watcher.now and (left := deadline - time.perf_counter()) > 0:
            time.sleep(min(left, max(0.1, watcher.next_look - time.perf_counter())))
            watcher.look()
            hangs.update()
        hangs.examine_spells()
        _take_stacks(watcher, taken)
    except KeyboardInterrupt:
        return "interrupt"
    return None if watcher.pid in watcher.now else "vanished"


def _process(watcher: Watcher, libraries: Libraries, pid: int, taken: _Stacks) -> Process:
    main = taken.dumps.get(pid, {}).get(pid, [])
    seen_in: Counter[str] = Counter()
    for frames, times in (taken.samples.get(pid) or {tuple(main): 1}).items():
        for library in libraries.names([frame.file for frame in library_frames(frames)])[:1]:
            seen_in[library] += times
    return Process(
        pid=pid,
        parent=watcher.parents[pid],
        forked=is_forked(pid),
        joining=bool(system.wait_of(pid, pid)),
        seen_in=dict(seen_in),
        seen_at=outside.users_line(main),
    )


def _ending(libraries: Libraries, halt: Halt) -> Failure:
    names = libraries.names([frame.file for frame in library_frames(halt.frames)])
    names = names or list(
        filter(None, (libraries.installed_as(frame.file) for frame in halt.frames[:1]))
    )
    library = next(iter(names), None)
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


def _observe(process: psutil.Process, seconds: float, record: Record, progress: Progress) -> None:
    watcher = Watcher(process.pid)
    watcher.look()
    command, record.environment, libraries = outside.describe(process, list(watcher.now))
    progress.say(
        f"Examining process {process.pid}, of {record.environment.python or 'an unknown program'}"
    )
    progress.status(f"watching {count(len(watcher.now), 'process')} for {seconds:g} s")
    started = origin(process)
    watcher = Watcher(process.pid)  # afresh, since reading its files has taken time, and a CPU
    watcher.look()
    hangs, taken = Hangs(watcher, after=float("inf")), _Stacks()
    stopped = _watch(watcher, hangs, seconds, taken)
    python_threads = {(pid, tid) for pid, dump in taken.dumps.items() for tid in dump}
    pools, members = outside.pools(watcher, python_threads)
    record.watch = Watch(
        stopped=stopped,
        processes=[_process(watcher, libraries, pid, taken) for pid in watcher.parents],
        pools=pools,
        origin=started,
        windows=summary.windows(watcher, members),
        failures=[
            _ending(libraries, each)
            for each in hangs.confirmed(0.8 * seconds)
            if each.forked or each.certain
        ],
    )
    masks = {key: life.total.mask for key, life in watcher.lives.items()}
    of_root = frozenset(cpu for key in masks if key[0] == process.pid for cpu in masks[key])
    if started and started.direct and not started.launcher:
        of_root = room(started, of_root)
    record.host.mask = cpu_list(of_root.union(*masks.values())) or record.host.mask
    record.changes = [pin for pid in watcher.parents for pin in summary.pins(watcher, pid, of_root)]
    record.host.gpus = gpus.describe()
    record.threads = summary.thread_table(watcher, pools, members)
    record.program = Program(
        command=command, pid=process.pid, seconds=round(watcher.looked - watcher.began, 2)
    )
    used = {key: life.total.cpu for key, life in watcher.lives.items()}
    for pid, tid in sorted(
        sorted(python_threads), key=lambda key: -used.get(key, 0)
    ):  # the busiest first
        record.program.stacks[f"process {pid}, thread {tid}"] = stacks.shown(taken.dumps[pid][tid])


def attach(pid: int, seconds: float, progress: Progress) -> Record:
    process = _target(pid)
    with recording("attach", pid) as record:
        record.coverage.missed += platform_misses()
        run_stages(
            [Stage("watch", partial(_observe, process, seconds, record, progress))],
            record,
            Progress(),
        )
    return record

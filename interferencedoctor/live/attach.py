"""`attach`: diagnoses a live process and its children from outside, and changes nothing in them."""

from __future__ import annotations

import os
import time

import psutil

from ..errors import UsageError
from ..host import stacks
from ..host.machine import new_record, platform_gaps
from ..model.base import Gap
from ..model.costs import Program
from ..model.report import Record
from ..progress import Progress
from ..words import count, cpu_list
from . import crowding
from .casualties import Hangs
from .evidence import untested_fixes
from .outside import Outside
from .symptoms import narrowed, spinning, stuck, widest_mask
from .table import thread_table
from .watcher import Watcher

_MOST_STACKS = 8  # processes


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
        if os.name != "posix" or process.uids().real != os.getuid():
            raise UsageError(f"process {pid} is not ours to read; run the doctor as its owner, or with sudo") from None
    return process


def _watch(watcher: Watcher, hangs: Hangs, seconds: float) -> list[Gap]:
    deadline = time.perf_counter() + seconds
    try:
        while watcher.pid in watcher.now and (left := deadline - time.perf_counter()) > 0:
            time.sleep(min(left, max(0.1, watcher.next_look - time.perf_counter())))
            watcher.look()
            hangs.update()
    except KeyboardInterrupt:
        return [Gap("the rest of the watch", "interrupted")]
    if watcher.pid in watcher.now:
        return []
    return [Gap("the rest of the watch", f"the process ended after {watcher.looked - watcher.began:.1f} s")]


def _stacks(watcher: Watcher) -> tuple[dict[int, dict[int, list[stacks.Frame]]], list[Gap]]:
    """After the watch, because py-spy pauses its target."""
    found, reasons = {}, set()
    for pid in list(watcher.now)[:_MOST_STACKS]:
        try:
            found[pid] = stacks.dump(pid)
        except stacks.NoStacks as reason:
            reasons.add(str(reason))
        except KeyboardInterrupt:
            break
    return found, [Gap("stacks", reason, "note") for reason in sorted(reasons)]


def attach(pid: int, seconds: float, progress: Progress) -> Record:
    process, record = _target(pid), new_record(pid)
    watcher = Watcher(pid)
    watcher.look()
    outside, hangs = Outside(process, list(watcher.now)), Hangs(watcher)
    progress.say(f"Examining process {pid}, of {outside.environment.python or 'an unknown program'}")
    progress.status(f"watching {count(len(watcher.now), 'process')} for {seconds:g} s")
    ended = _watch(watcher, hangs, seconds)
    dumps, no_stacks = _stacks(watcher)
    outside.learn(watcher, dumps)
    record.command, record.environment = "attach", outside.environment
    record.host.mask = cpu_list(widest_mask(watcher)) or record.host.mask
    record.program = Program(
        command=outside.command,
        pid=pid,
        seconds=round(watcher.looked - watcher.began, 2),
        ended="still running" if pid in watcher.now else "ended while watched",
        stacks={
            f"process {each}, thread {tid}": stacks.shown(frames)
            for each in dumps
            for tid, frames in dumps[each].items()
        },
    )
    scene = crowding.Scene(record.host, watcher.windows, outside.pools)
    crowded = [outside.attributed(each) for each in (crowding.throttled(scene), crowding.oversubscribed(scene)) if each]
    record.experiments = [*narrowed(outside, scene, watcher), *crowded] or spinning(outside, scene)
    record.failures = [stuck(outside, each) for each in hangs.confirmed(0.8 * seconds) if each.forked or each.certain]
    record.threads = thread_table(watcher, outside.pools)
    record.skipped = [*platform_gaps(), *ended, *no_stacks]
    if not scene.busy and not record.failures and not ended:
        record.skipped.append(Gap("slowdowns", "the process was idle; attach while it is at work", "warning"))
    record.trials = untested_fixes(record, outside.libraries)
    record.seconds = round(time.perf_counter() - watcher.began, 2)
    return record

"""One function for each command. Each checks all its input before it measures, and returns the exit status."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable

from ..reports import cache, storage
from .delivery import Delivery
from .screen import StderrProgress


def scan(options: Namespace) -> int:
    from ..scanning import pipeline
    from ..scanning.options import ScanOptions

    delivery = Delivery.checked(options)
    wanted = ScanOptions(
        libraries=options.libraries,
        python=options.python,
        probes=options.probe,
        everything=options.all,
        quick=options.quick,
        workers=options.workers,
        budget=options.budget,
        timeout=options.timeout,
        video=options.video,
        image=options.image,
        seed=options.seed,
    )
    with StderrProgress() as progress:
        record = pipeline.run_scan(wanted, progress)
    return delivery.conclude(record)


def run(options: Namespace) -> int:
    from ..live.options import RunOptions
    from ..live.run import run_program

    delivery = Delivery.checked(options)
    wanted = RunOptions(
        command=options.program,
        python=options.python,
        verify=options.verify,
        duration=options.duration,
        hang_after=options.hang_after,
        stdout_to_stderr=options.format != "terminal",
    )
    return delivery.conclude(run_program(wanted, StderrProgress(redraw=False)))


def attach(options: Namespace) -> int:
    from ..live.attach import attach as watch

    delivery = Delivery.checked(options)
    with StderrProgress() as progress:
        record = watch(options.pid, options.duration, progress)
    return delivery.conclude(record)


def read_profile(options: Namespace) -> int:
    from ..profiles.read import read_profile as read

    delivery = Delivery.checked(options)
    return delivery.conclude(read(options.file, options.wall))


def report(options: Namespace) -> int:
    delivery = Delivery.checked(options)
    return delivery.deliver(storage.load(options.file or cache.latest()))


COMMANDS: dict[str, Callable[[Namespace], int]] = {
    "scan": scan,
    "run": run,
    "attach": attach,
    "read-profile": read_profile,
    "report": report,
}

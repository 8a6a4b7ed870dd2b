"""A worker that has followed a recipe, with what each step did to it."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from ...errors import WorkerFailed
from ...model.failure import Failure, Phase
from ...model.observations import Change
from ...model.scenario import Recipe, Step, Workload
from ...platforms import gpus
from ...platforms.threads import read_threads
from ...words import cpu_list
from ..interpreter import threadpoolctl_file
from ..targets import Target
from .channel import Channel, Patience

_SETTLE_SECONDS = 1.5  # well past the longest default spin, the 200 ms of Intel's and LLVM's OpenMP
_SETTLING_AT_ONCE = 3


class SharedObject(msgspec.Struct, frozen=True):
    path: str
    kind: str | None = None
    blas: str | None = None
    threads: int | None = None


class StepResult(msgspec.Struct, frozen=True):
    seconds: float
    changes: list[Change]
    objects: list[SharedObject]
    births: dict[int, list[str]]
    answer: float | None = None
    detail: str = ""
    count: int | None = None


@dataclass(frozen=True)
class Setup:
    """What is the same for all the workers of a scan."""

    targets: Mapping[str, Target]
    context: Mapping[str, Any]  # handed to the probes' functions
    given_cpus: frozenset[int]
    timeout: float
    seconds_alone: dict[Step, float] = field(default_factory=dict)

    def label(self, step: Step) -> str:
        if not step.library:
            return "the fix" if step.kind == "code" else "restoring the mask"
        return (
            f"import {step.module}"
            if step.module
            else self.targets[step.library].probe.label(step.kind)
        )

    def seconds(self, recipe: Recipe) -> float:
        """What its steps took, each in its library's own process."""
        return sum(self.seconds_alone.get(step, 0) for step in recipe.steps)

    def patience(self, step: Step | None = None) -> Patience:
        """A step that has been seen alone is given a multiple of what it took then."""
        alone = self.seconds_alone.get(step) if step else None
        if alone is None:
            return Patience(self.timeout / 6, self.timeout)
        return Patience(2 + 2 * alone, 10 + 15 * alone)

    def command(self, step: Step) -> tuple[str, dict[str, Any]]:
        if not step.library:
            arguments = (
                {"source": step.code, "threadpoolctl": threadpoolctl_file()}
                if step.kind == "code"
                else {}
            )
            return step.kind, arguments
        if step.module:
            return "submodule", {"name": step.module}
        target = self.targets[step.library]
        if step.kind == "import":
            spec = {
                "name": target.name,
                "file": target.probe.file,
                "module": target.probe.module,
                "local": target.local,
            }
            is_module = (
                bool(target.probe.module) and os.path.realpath(target.path) == target.probe.file
            )
            return "load", {
                "spec": spec
                | {"is_module": is_module, "context": {**self.context, "path": target.path}}
            }
        return step.kind, {"name": target.name} | (
            {"workloads": [*target.probe.workloads]} if step.kind == "use" else {}
        )


class Worker:
    def __init__(self, channel: Channel, recipe: Recipe, setup: Setup) -> None:
        self.channel, self.recipe, self._setup = channel, recipe, setup
        self.results: list[tuple[Step, StepResult]] = []
        self.changes: list[tuple[Step, Change]] = []
        self.pools: dict[int, str] = {
            channel.pid: "main thread"
        }  # by thread, the step that created it
        self.pool_owners: dict[int, str] = {}
        self._held: dict[int, int] = {}  # by GPU, in MB
        self.failure: Failure | None = None
        self.killed = False
        self.restless = False  # its threads never come to rest
        self.last_task: object = (
            recipe  # what its threads may still be spinning after; None once they rest
        )

    def follow_recipe(self) -> None:
        """Takes the steps that it has not taken yet."""
        step, self.last_task = None, self.recipe
        self.channel.set_frozen(False)
        try:
            if not self.results:
                self.channel.receive(self._setup.patience())
            for step in self.recipe.steps[len(self.results) :]:
                self._take(step)
        except WorkerFailed as failed:
            if step:
                self.fail(failed, step.kind, step.library, self._setup.label(step))
            else:
                self.fail(failed, "start", "", "start")
        self.channel.set_frozen(True)

    def fail(self, failed: WorkerFailed, phase: Phase, library: str, step: str) -> None:
        self.killed = failed.killed
        self.failure = replace(failed.failure, phase=phase, library=library or None, step=step)
        self.channel.kill()

    def _take(self, step: Step) -> None:
        command, arguments = self._setup.command(step)
        self.channel.send(command, **arguments)
        result = msgspec.convert(
            self.channel.receive(self._setup.patience(step)), StepResult, str_keys=True
        )
        self.results.append((step, result))
        label, changes = self._setup.label(step), list(result.changes)
        threads = read_threads(self.channel.pid)
        for tid in threads.keys() - self.pools.keys():
            chain = result.births.get(tid, [])
            self.pools[tid] = (
                f"import {chain[-1]} (through {chain[0]})" if len(chain) > 1 else label
            )
            self.pool_owners[tid] = chain[-1] if len(chain) > 1 else step.library
        given = self._setup.given_cpus
        outside = frozenset().union(
            *(thread.mask for thread in threads.values() if not thread.mask <= given)
        )
        if outside and not any(change.kind == "escape" for _, change in self.changes):
            changes.append(Change(kind="escape", before=cpu_list(given), after=cpu_list(outside)))
        changes += self._device_changes()
        module = (
            step.module or self._setup.targets[step.library].probe.module
            if step.kind == "import"
            else None
        )
        self.changes += [
            (step, replace(_tidy(change), step=label, imported=module)) for change in changes
        ]

    def _device_changes(self) -> list[Change]:
        """Workers start side by side, so only what NVML lists for this very process counts."""
        driver, before = gpus.driver(), self._held
        self._held = driver and driver.held([self.channel.pid]) or {}
        sizes = (
            (gpu, before.get(gpu, 0), size)
            for gpu, size in self._held.items()
            if size != before.get(gpu)
        )
        return [
            Change(kind="device", subject=str(gpu), before=str(old), after=str(new))
            for gpu, old, new in sizes
        ]

    def result(self, kind: str, library: str) -> StepResult | None:
        return next(
            (
                result
                for step, result in self.results
                if (step.kind, step.library) == (kind, library)
            ),
            None,
        )

    def reported_threads(self, library: str) -> int | None:
        changed = [
            change.after
            for _, change in self.changes
            if (change.kind, change.subject) == ("count", library)
        ]
        first = self.result("query", library)
        if changed and changed[-1] and changed[-1].isdigit():
            return int(changed[-1])
        return first.count if first else None

    @contextlib.contextmanager
    def thawed(self) -> Iterator[None]:
        self.channel.set_frozen(False)
        try:
            yield
        finally:
            self.channel.set_frozen(True)

    def receive(self) -> Any:
        try:
            return self.channel.receive(self._setup.patience())
        except WorkerFailed:
            self.channel.kill()
            raise

    def ask(self, command: str, **arguments: Any) -> Any:
        return ask_all([self], command, **arguments)[0]

    def idle_burn(self, after: Workload | None) -> dict[int, float]:
        shares = self.ask("burn", after=after, seconds=0.004 if after else 0.02)
        return {int(tid): share for tid, share in shares.items()}

    def settle(self, next_task: object = None) -> None:
        settle({self: next_task})


def ask_all(workers: Sequence[Worker], command: str, **arguments: Any) -> list[Any]:
    """They all run at once."""
    with contextlib.ExitStack() as stack:
        for worker in workers:
            stack.enter_context(worker.thawed())
            worker.channel.send(command, **arguments)
        try:
            return [worker.receive() for worker in workers]
        except Exception:
            for (
                worker
            ) in workers:  # their unread answers would be taken for those of later commands
                worker.channel.kill()
            raise


def settle(tasks: Mapping[Worker, object]) -> None:
    """Waits out the spinning that each worker's last calls left, which would count against its next task."""
    stirred = [
        each
        for each, task in tasks.items()
        if not each.restless and each.last_task not in (None, task)
    ]
    for start in range(0, len(stirred), _SETTLING_AT_ONCE):
        some = stirred[start : start + _SETTLING_AT_ONCE]
        for worker, seconds in zip(
            some, ask_all(some, "settle", limit=_SETTLE_SECONDS * len(some))
        ):
            worker.restless = seconds is None
    for worker, task in tasks.items():
        worker.last_task = task


def _tidy(change: Change) -> Change:
    if change.kind != "mask":
        return change
    before, after = (
        cpu_list(map(int, (text or "").split(","))) for text in (change.before, change.after)
    )
    return replace(change, before=before, after=after)

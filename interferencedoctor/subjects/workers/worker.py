"""A worker that has followed a recipe, with what each step did to it."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from ...errors import WorkerFailed
from ...inventory import binaries, pe_files
from ...inventory.refusals import Cause
from ...model.failure import Failure, Phase
from ...model.host import OPENMP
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

    def unless_a_stub(self) -> "SharedObject":
        """A DLL may have OpenMP's entry points, and start no thread. That is no runtime."""
        is_openmp_dll = self.kind in OPENMP and pe_files.is_dll(self.path)
        if is_openmp_dll and not binaries.starts_threads(self.path):
            return SharedObject(self.path)
        return self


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
        if step.module:
            return f"import {step.module}"
        return self.targets[step.library].probe.label(step.kind)

    def seconds(self, recipe: Recipe) -> float:
        """Return what a recipe's steps took, each in its library's own process."""
        return sum(self.seconds_alone.get(step, 0) for step in recipe.steps)

    def patience(self, step: Step | None = None) -> Patience:
        """A step that has been seen alone is given a multiple of what it took then."""
        alone = self.seconds_alone.get(step) if step else None
        if alone is None:
            return Patience(self.timeout / 6, self.timeout)
        return Patience(2 + 2 * alone, 10 + 15 * alone)

    def _spec(self, target: Target) -> dict[str, Any]:
        probe = target.probe
        return {
            "name": target.name,
            "file": probe.file,
            "module": probe.module,
            "local": target.local,
            "is_module": bool(probe.module) and os.path.realpath(target.path) == probe.file,
            "context": {**self.context, "path": target.path},
        }

    def command(self, step: Step) -> tuple[str, dict[str, Any]]:
        """Return the command that makes a worker take this step, and its arguments."""
        if not step.library:
            if step.kind == "code":
                return "code", {"source": step.code, "threadpoolctl": threadpoolctl_file()}
            return step.kind, {}
        if step.module:
            return "submodule", {"name": step.module}
        target = self.targets[step.library]
        if step.kind == "import":
            return "load", {"spec": self._spec(target)}
        if step.kind == "use":
            return "use", {"name": target.name, "workloads": [*target.probe.workloads]}
        return step.kind, {"name": target.name}


class Worker:
    def __init__(self, channel: Channel, recipe: Recipe, setup: Setup) -> None:
        self.channel = channel
        self.recipe = recipe
        self._setup = setup
        self.results: list[tuple[Step, StepResult]] = []
        self.changes: list[tuple[Step, Change]] = []
        # By thread, the step that created it.
        self.pools: dict[int, str] = {}
        self.pool_owners: dict[int, str] = {}
        self._held: dict[int, int] = {}  # by GPU, in MB
        self.failure: Failure | None = None
        self.causes: list[Cause] = []  # of the failure
        self.dlls: Mapping[str, list[str]] = {}  # as the failure found them
        self.killed = False
        self.restless = False  # its threads never come to rest
        # What its threads may still be spinning after; None once they rest.
        self.last_task: object = recipe

    def follow_recipe(self) -> None:
        """Take the steps that it has not taken yet."""
        step, self.last_task = None, self.recipe
        self.channel.set_frozen(False)
        try:
            if not self.results:
                self.channel.greet(self._setup.patience())
                self.pools[self.channel.pid] = "main thread"
            for step in self.recipe.steps[len(self.results) :]:
                self._take(step)
        except WorkerFailed as failed:
            if step:
                self.fail(failed, step.kind, step.library, self._setup.label(step))
            else:
                self.fail(failed, "start", "", "start")
        self.channel.set_frozen(True)

    def fail(self, failed: WorkerFailed, phase: Phase, library: str, step: str) -> None:
        self.killed, self.causes, self.dlls = failed.killed, failed.causes, failed.dlls
        self.failure = replace(failed.failure, phase=phase, library=library or None, step=step)
        self.channel.kill()

    def _take(self, step: Step) -> None:
        command, arguments = self._setup.command(step)
        self.channel.send(command, **arguments)
        answer = self.channel.receive(self._setup.patience(step))
        result = msgspec.convert(answer, StepResult, str_keys=True)
        result = replace(result, objects=[found.unless_a_stub() for found in result.objects])
        self.results.append((step, result))
        label, changes = self._setup.label(step), list(result.changes)
        threads = read_threads(self.channel.pid)
        for tid in threads.keys() - self.pools.keys():
            chain = result.births.get(tid, [])
            if len(chain) > 1:
                self.pools[tid] = f"import {chain[-1]} (through {chain[0]})"
                self.pool_owners[tid] = chain[-1]
            else:
                self.pools[tid] = label
                self.pool_owners[tid] = step.library
        given = self._setup.given_cpus
        escaped = [thread.mask for thread in threads.values() if not thread.mask <= given]
        if escaped and not any(change.kind == "escape" for _, change in self.changes):
            outside = frozenset().union(*escaped)
            changes.append(Change(kind="escape", before=cpu_list(given), after=cpu_list(outside)))
        changes += self._device_changes()
        module = None
        if step.kind == "import":
            module = step.module or self._setup.targets[step.library].probe.module
        for change in changes:
            self.changes.append((step, replace(_tidy(change), step=label, imported=module)))

    def _device_changes(self) -> list[Change]:
        """Return the changes in the GPU memory that this worker holds.

        Workers start side by side, so only what NVML lists for this very process counts.
        """
        driver, before = gpus.driver(), self._held
        self._held = driver and driver.held([self.channel.pid]) or {}
        changes = []
        for gpu, size in self._held.items():
            if size != before.get(gpu):
                old = str(before.get(gpu, 0))
                changes.append(Change(kind="device", subject=str(gpu), before=old, after=str(size)))
        return changes

    def result(self, kind: str, library: str) -> StepResult | None:
        for step, result in self.results:
            if (step.kind, step.library) == (kind, library):
                return result
        return None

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
    """Have all the workers run a command at once, and return their answers."""
    with contextlib.ExitStack() as stack:
        for worker in workers:
            stack.enter_context(worker.thawed())
            worker.channel.send(command, **arguments)
        try:
            return [worker.receive() for worker in workers]
        except Exception:
            # Their unread answers would be taken for those of later commands.
            for worker in workers:
                worker.channel.kill()
            raise


def settle(tasks: Mapping[Worker, object]) -> None:
    """Wait out the spinning that each worker's last calls left, before it gets another task."""
    stirred = []
    for worker, task in tasks.items():
        if not worker.restless and worker.last_task not in (None, task):
            stirred.append(worker)
    for start in range(0, len(stirred), _SETTLING_AT_ONCE):
        some = stirred[start : start + _SETTLING_AT_ONCE]
        waits = ask_all(some, "settle", limit=_SETTLE_SECONDS * len(some))
        for worker, seconds in zip(some, waits):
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

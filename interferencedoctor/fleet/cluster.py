"""Sends a scan to each node of a Ray cluster, one at a time on each host."""

import contextlib
import importlib
import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import UsageError
from ..platforms import orphans
from ..progress import Progress
from ..words import count
from . import tasks

_START = 30  # seconds, for Ray to start a task on a node that is free


@dataclass(frozen=True)
class Node:
    id: str
    address: str
    cpus: float
    alive: bool

    @property
    def name(self) -> str:
        return f"node-{self.id[:12]}"


@dataclass(frozen=True)
class Answer:
    node: Node
    report: str = ""  # as JSON
    trouble: str = ""


@dataclass(frozen=True)
class _Task:
    node: Node
    deadline: float
    host: str | None  # null: the task asks for it


class Cluster:
    def __init__(self, ray: Any) -> None:
        self._ray = ray
        self._running: dict[Any, _Task] = {}

    def nodes(self) -> list[Node]:
        listed = self._ray.nodes()
        found = (
            Node(n["NodeID"], n["NodeManagerAddress"], n["Resources"].get("CPU", 0), n["Alive"])
            for n in listed
        )
        return sorted(found, key=lambda node: node.id)

    def _submit(self, task: _Task, cpus: float, function: Any, *arguments: object) -> None:
        """A node that offers no CPUs, as a head often does, still runs a task that asks for none."""
        there = self._ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(
            task.node.id, soft=False
        )
        remote = self._ray.remote(
            num_cpus=min(cpus, task.node.cpus), max_retries=0, scheduling_strategy=there
        )
        self._running[remote(function).remote(*arguments)] = task

    def _result(self, reference: Any) -> tuple[Any, str]:
        try:
            return self._ray.get(reference), ""
        except (self._ray.exceptions.NodeDiedError, self._ray.exceptions.TaskUnschedulableError):
            return None, "the node died"
        except self._ray.exceptions.WorkerCrashedError:
            return None, "the node, or Ray's worker on it, died"
        except self._ray.exceptions.RayError as error:
            return None, f"Ray says: {str(error).strip().splitlines()[-1][:300]}"

    def _next_ended(self) -> tuple[_Task, Any, str]:
        """With its result, or else why it has none."""
        first = min(self._running, key=lambda reference: self._running[reference].deadline)
        left = max(0, self._running[first].deadline - time.monotonic())
        ready, _ = self._ray.wait(list(self._running), timeout=left)
        if ready:
            task = self._running.pop(ready[0])
            return task, *self._result(ready[0])
        self._ray.cancel(first, force=True)
        return self._running.pop(first), None, "no answer in time; its CPUs may all be taken"

    def scan(
        self,
        nodes: Sequence[Node],
        words: list[str],
        cpus: float,
        seconds: float,
        progress: Progress,
    ) -> Iterator[Answer]:
        """In the order that they end. Two scans on one host would take each other for noise."""
        queues: dict[str, list[Node]] = {}
        for node in nodes:
            self._submit(_Task(node, time.monotonic() + seconds + _START, None), 0, tasks.name_host)
        while self._running:
            task, result, trouble = self._next_ended()
            if task.host is None and not trouble:
                queues.setdefault(result, []).append(task.node)
            else:
                yield Answer(task.node, trouble=trouble) if trouble else Answer(task.node, *result)
            busy = {each.host for each in self._running.values()}
            for host in [host for host, queue in queues.items() if queue and host not in busy]:
                node = queues[host].pop(0)
                self._submit(
                    _Task(node, time.monotonic() + seconds + _START, host),
                    cpus,
                    tasks.scan,
                    words,
                    seconds,
                )
            if scanning := [each.node.name for each in self._running.values() if each.host]:
                progress.status(
                    f"Scanning {count(len(scanning), 'node') if scanning[1:] else scanning[0]}"
                )


@contextlib.contextmanager
def connect(address: str | None) -> Iterator[Cluster]:
    """Without an address Ray would start a cluster of its own, and a scan of that would pass for the real one's."""
    try:
        ray = importlib.import_module("ray")
    except ImportError:
        raise UsageError(
            "fleet needs Ray, at the cluster's version: install the doctor's `fleet` extra"
        ) from None
    try:
        ray.init(address or "auto", logging_level=logging.CRITICAL, log_to_driver=False)
    except (OSError, ValueError, RuntimeError, ImportError, ray.exceptions.RayError) as error:
        where = f"the Ray cluster at {address}" if address else "a Ray cluster; give its --address"
        raise UsageError(
            f"cannot connect to {where}. Ray says: {' '.join(str(error).split())[:300]}"
        ) from None
    try:
        for module in (tasks, orphans):
            ray.cloudpickle.register_pickle_by_value(module)
        yield Cluster(ray)
    finally:
        ray.shutdown()

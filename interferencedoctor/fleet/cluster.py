"""Sends a scan to each node of a Ray cluster, one at a time on each host."""

import contextlib
import importlib
import logging
import re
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


def _cause(error: Exception) -> str:
    """Return the last error in a message of Ray's, which often holds a node's whole traceback."""
    errors = re.findall(r"(?m)^[\w.]*(?:Error|Exception): .*", str(error))
    return " ".join((errors[-1] if errors else str(error)).split())[:300]


class Cluster:
    def __init__(self, ray: Any) -> None:
        self._ray = ray
        self._running: dict[Any, _Task] = {}

    def nodes(self) -> list[Node]:
        nodes = []
        for entry in self._ray.nodes():
            cpus = entry["Resources"].get("CPU", 0)
            nodes.append(Node(entry["NodeID"], entry["NodeManagerAddress"], cpus, entry["Alive"]))
        return sorted(nodes, key=lambda node: node.id)

    def _submit(self, task: _Task, cpus: float, function: Any, *arguments: object) -> None:
        """Start a function on the task's node, with no more CPUs than that offers.

        A node that offers none, as a head often does, still runs a task that asks for none.
        """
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
            return None, f"Ray says: {_cause(error)}"

    def _next_ended(self) -> tuple[_Task, Any, str]:
        """Wait for a task to end or time out. Return it, its result, and why it has none."""
        first = min(self._running, key=lambda reference: self._running[reference].deadline)
        left = max(0, self._running[first].deadline - time.monotonic())
        ready, _ = self._ray.wait(list(self._running), timeout=left)
        if ready:
            task = self._running.pop(ready[0])
            return task, *self._result(ready[0])
        self._ray.cancel(first, force=True)
        return self._running.pop(first), None, "no answer in time; its CPUs may all be taken"

    def _scanning(self) -> list[_Task]:
        return [task for task in self._running.values() if task.host is not None]

    def _show_status(self, progress: Progress) -> None:
        scanning = self._scanning()
        if len(scanning) == 1:
            progress.status(f"Scanning {scanning[0].node.name}")
        elif scanning:
            progress.status(f"Scanning {count(len(scanning), 'node')}")

    def scan(
        self,
        nodes: Sequence[Node],
        words: list[str],
        cpus: float,
        seconds: float,
        progress: Progress,
    ) -> Iterator[Answer]:
        """Scan the nodes, and yield their answers in the order that they come.

        Each node first names its host. Two scans on one host would take each other for noise, so
        its nodes take turns.
        """

        def new_task(node: Node, host: str | None) -> _Task:
            return _Task(node, time.monotonic() + seconds + _START, host)

        queues: dict[str, list[Node]] = {}  # by host
        for node in nodes:
            self._submit(new_task(node, None), 0, tasks.name_host)
        while self._running:
            task, result, error = self._next_ended()
            if error:
                yield Answer(task.node, trouble=error)
            elif task.host is None:
                queues.setdefault(result, []).append(task.node)
            else:
                yield Answer(task.node, *result)
            busy_hosts = {scan.host for scan in self._scanning()}
            for host, queue in queues.items():
                if queue and host not in busy_hosts:
                    self._submit(new_task(queue.pop(0), host), cpus, tasks.scan, words, seconds)
            self._show_status(progress)


def _parsed(runtime_env: str) -> dict[str, Any]:
    yaml = importlib.import_module("yaml")  # Ray brings it, and JSON is YAML too
    try:
        settings = yaml.safe_load(runtime_env) or {}
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        raise UsageError(f"cannot read line {line} of --runtime-env: {error.problem}") from None
    except yaml.YAMLError as error:
        raise UsageError(f"cannot read --runtime-env: {error}") from None
    if not isinstance(settings, dict):
        raise UsageError("--runtime-env must hold a mapping, with keys such as pip or env_vars")
    return settings


@contextlib.contextmanager
def connect(address: str | None, runtime_env: str) -> Iterator[Cluster]:
    """Connect to a running cluster for the block.

    With no address, not even "auto", Ray would start a cluster of its own, and a scan of that would
    pass for the real one's.
    """
    try:
        ray = importlib.import_module("ray")
    except ImportError:
        raise UsageError(
            "fleet needs Ray, at the cluster's version: install the doctor's `fleet` extra"
        ) from None
    quietly = {"logging_level": logging.CRITICAL, "log_to_driver": False}
    settings = _parsed(runtime_env)
    refusals = OSError, ValueError, TypeError, RuntimeError, ImportError, ray.exceptions.RayError
    try:
        ray.init(address or "auto", runtime_env=settings or None, **quietly)
    except refusals as error:
        where = f"the Ray cluster at {address}" if address else "a Ray cluster; give its --address"
        raise UsageError(f"cannot connect to {where}. Ray says: {_cause(error)}") from None
    try:
        for module in (tasks, orphans):
            ray.cloudpickle.register_pickle_by_value(module)
        yield Cluster(ray)
    finally:
        ray.shutdown()

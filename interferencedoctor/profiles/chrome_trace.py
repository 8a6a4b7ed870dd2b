"""The Chrome-trace JSON of ONNX Runtime and PyTorch. A row is an operator, with the time of its own."""

import json
import math
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from ..model.profile import Part, Profile, Row, Side
from .parts import combine
from .trace_events import events

_SCOPES = ("user_annotation", "gpu_user_annotation", "python_function")
_ON_GPU = (
    "kernel",
    "gpu_memcpy",
    "gpu_memset",
    "gpu_user_annotation",
    "Kernel",
    "Memcpy",
    "Memset",
)
_DRIVER = ("cuda_runtime", "cuda_driver", "Runtime")
WAITS = re.compile(
    "Synchronize|Memcpy"
)  # a copy to pageable memory waits for all that was queued before it
_ROUNDING_US = 0.005  # timestamps are large, so their sums are inexact


@dataclass(slots=True)
class _Operator:
    scope: bool
    side: Side
    us: float = 0
    calls: int = 0
    nested: int = 0

    def row(self, name: str, kind: str) -> Row:
        ms = max(self.us, 0) / 1000
        return Row(
            name=name,
            kind=kind,
            ms=ms,
            calls=self.calls,
            nested=self.nested,
            scope=self.scope,
            side=self.side,
        )


_Span = tuple[float, float, _Operator]  # start and duration, in microseconds


class _Trace:
    """The events of one session."""

    def __init__(self, profile: Profile, line: int) -> None:
        self.profile, self.line = profile, line  # the profile is that of the whole file
        self.operators: dict[tuple[str, str, Side], _Operator] = {}
        self.threads: dict[str, list[_Span]] = defaultdict(list)
        self.begun: dict[str, list[tuple[int, dict[str, Any]]]] = defaultdict(list)
        self.runs: list[tuple[str, float]] = []  # the thread and the duration of each

    def take(self, line: int, event: dict[str, Any]) -> None:
        phase, thread = event.get("ph", "X"), f"{event.get('pid')}/{event.get('tid')}"
        try:
            if phase == "X":
                self._add(event, thread, _time(event["dur"]))
            elif phase == "B":
                self.begun[thread].append((line, event))
            elif phase == "E":
                _, begin = self.begun[thread].pop()
                self._add(begin, thread, _time(_time(event["ts"]) - _time(begin["ts"])))
        except (LookupError, TypeError, ValueError, OverflowError):
            self.profile.note_unread(line, json.dumps(event, ensure_ascii=False))

    def _add(self, event: dict[str, Any], thread: str, us: float) -> None:
        name, category, start = str(event["name"]), event.get("cat"), _time(event["ts"])
        if category in ("Session", "Node"):
            self.profile.format = "ONNX Runtime trace"
        elif category in ("cpu_op", "Trace"):
            self.profile.format = "PyTorch trace"
        if name == "model_run" or (
            name.startswith("ProfilerStep#") and category != "gpu_user_annotation"
        ):
            self.runs.append((thread, us))
        # Loading the model and the profiler's own span are no part of a run; a fence only marks a node.
        # `cuda_sync` repeats a wait of the CPU's in the GPU's lane.
        if category in ("Session", "Trace", "cuda_sync") or name.endswith(
            ("_fence_before", "_fence_after")
        ):
            return
        name = (
            "ProfilerStep"
            if name.startswith("ProfilerStep#")
            else name.removesuffix("_kernel_time")
        )
        arguments = event.get("args")
        side = _side(category, name)
        key = name, str(arguments.get("op_name", "")) if isinstance(arguments, dict) else "", side
        if key not in self.operators:
            self.operators[key] = _Operator(category in _SCOPES, side)
        self.threads[f"{thread}/gpu" if side == "gpu" else thread].append(
            (start, us, self.operators[key])
        )

    def _split(self, profile: Profile) -> None:
        """A label on the GPU spans the gaps between its kernels too, so it is no work."""
        spans = [span for spans in self.threads.values() for span in spans]
        on_gpu = [span for span in spans if span[2].side == "gpu" and not span[2].scope]
        if on_gpu:
            on_cpu = _covered_us([span for span in spans if span[2].side != "gpu"])
            waits = _covered_us([span for span in spans if span[2].side == "wait"])
            profile.gpu_ms, profile.cpu_ms = _covered_us(on_gpu) / 1000, (on_cpu - waits) / 1000

    def _set_threads_apart(self) -> list[Part]:
        """Where several threads are traced, the Python frames of all but the busiest are mostly waits."""
        threads = [thread for thread in self.threads if not thread.endswith("/gpu")]
        work = {
            thread: [span for span in self.threads[thread] if not span[2].scope]
            for thread in threads
        }
        work_us = {thread: _covered_us(spans) for thread, spans in work.items()}
        if not threads[1:] or not any(work_us.values()):
            return []
        parts: list[Part] = []
        for thread in sorted(threads, key=lambda thread: -work_us[thread]):
            name, whole_us = f"thread {thread.partition('/')[2]}", _covered_us(self.threads[thread])
            self.threads[thread] = work[thread] if parts else self.threads[thread]
            idle = Part(f"{name}, which ran no operator", whole_us / 1000, "unused")
            parts.append(Part(name, work_us[thread] / 1000) if work[thread] else idle)
        return parts

    def _total_us(self, outermost: dict[str, list[_Span]]) -> float:
        """Work side by side counts once, unless it is of separate runs."""
        runners = {thread for thread, _ in self.runs}
        helping = [
            span for thread, spans in outermost.items() if thread not in runners for span in spans
        ]
        if len(runners) < 2:
            return _covered_us([span for spans in outermost.values() for span in spans])
        each = sum(_covered_us(outermost.get(thread, []) + helping) for thread in runners)
        return min(each, sum(us for _, us in self.runs))

    def finish(self) -> Profile:
        parts = self._set_threads_apart()
        outermost = {thread: _share_out(spans) for thread, spans in self.threads.items()}
        rows = [own.row(name, kind) for (name, kind, _), own in self.operators.items() if own.calls]
        total_ms = self._total_us(outermost) / 1000
        profile = replace(
            self.profile, rows=rows, row_count=len(rows), total_ms=total_ms, parts=parts
        )
        self._split(profile)
        if self.runs:
            profile.runs, profile.stated_total_ms = (
                len(self.runs),
                sum(us for _, us in self.runs) / 1000,
            )
        return profile


def read_trace(text: str) -> Profile:
    """ONNX Runtime starts each session's trace by loading the model, and its clock from zero."""
    profile = Profile(format="Chrome trace")
    sessions = [_Trace(profile, 1)]
    for line, event in events(text, profile):
        if str(event.get("name")).startswith("model_loading") and sessions[-1].operators:
            sessions.append(_Trace(profile, line))
        sessions[-1].take(line, event)
    for line, event in (
        begun for session in sessions for stack in session.begun.values() for begun in stack
    ):
        profile.note_unread(line, json.dumps(event, ensure_ascii=False))
    return combine(
        [(f"from line {session.line}", session.finish()) for session in sessions], "session"
    )


def _side(category: object, name: str) -> Side:
    return (
        "gpu"
        if category in _ON_GPU
        else "wait"
        if category in _DRIVER and WAITS.search(name)
        else "cpu"
    )


def _time(value: Any) -> float:
    us = float(value)
    if not 0 <= us < 1e20:
        raise ValueError(value)
    return us


def _share_out(spans: list[_Span]) -> list[_Span]:
    """Gives each moment of a thread to the innermost event. Returns the outermost ones."""
    outermost = []
    around: list[
        tuple[float, _Operator, bool]
    ] = []  # end, operator, whether an operator is running
    for span in sorted(spans, key=lambda span: (span[0], -span[1])):
        start, us, operator = span
        while around and around[-1][0] <= start + _ROUNDING_US:
            around.pop()
        end, parent, nested = around[-1] if around else (start, None, False)
        if parent:
            parent.us -= min(us, end - start)
        if start + us > end:
            outermost.append(span)
        operator.us += us
        operator.calls += 1
        operator.nested += nested
        around.append((start + us, operator, nested or not operator.scope))
    return outermost


def _covered_us(spans: list[_Span]) -> float:
    """Threads and devices work side by side, and the clock counts that time once."""
    covered, reached = 0.0, -math.inf
    for start, us, _ in sorted(spans, key=lambda span: span[0]):
        covered += max(0.0, us - max(0.0, reached - start))
        reached = max(reached, start + us)
    return covered

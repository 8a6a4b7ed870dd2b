"""Reads the Chrome-trace JSON of ONNX Runtime and PyTorch.

A row is an operator, with its self time: that of the operators inside it is left out.
"""

import json
import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec.structs import replace

from ..model.profile import Part, Profile, Row, Side
from .gpu_rows import side_on_cpu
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
_BESIDE_OPERATORS = ("cuda_runtime", "cuda_driver", "xpu_runtime", "Runtime", "overhead")
_ROUNDING_US = 0.005  # timestamps are large, so their sums are inexact
_LATEST_US = 1e20  # no clock gives more, so a larger figure is damaged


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


class _Span(NamedTuple):
    """One call of an operator. Times are in microseconds."""

    start: float
    us: float
    operator: _Operator


class _Trace:
    """The events of one session."""

    def __init__(self, profile: Profile, line: int) -> None:
        self.profile = profile  # of the whole file
        self.line = line
        self.operators: dict[tuple[str, str, Side], _Operator] = {}
        self.threads: dict[str, list[_Span]] = defaultdict(list)
        self.begun: dict[str, list[tuple[int, dict[str, Any]]]] = defaultdict(list)
        self.overhead: list[_Span] = []  # the trace gives it no thread
        self.runs: list[tuple[str, float]] = []  # the thread and the duration of each

    def take(self, line: int, event: dict[str, Any]) -> None:
        """Add an event to the session. A damaged one is noted as unread."""
        phase = event.get("ph", "X")
        thread = f"{event.get('pid')}/{event.get('tid')}"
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
        name = str(event["name"])
        category = event.get("cat")
        start = _time(event["ts"])
        if category in ("Session", "Node"):
            self.profile.format = "ONNX Runtime trace"
        elif category in ("cpu_op", "Trace"):
            self.profile.format = "PyTorch trace"
        is_step = name.startswith("ProfilerStep#")
        if name == "model_run" or (is_step and category != "gpu_user_annotation"):
            self.runs.append((thread, us))
        # Loading the model and the profiler's own span are no part of a run.
        # `cuda_sync` repeats a wait of the CPU's in the GPU's lane.
        if category in ("Session", "Trace", "cuda_sync"):
            return
        if name.endswith(("_fence_before", "_fence_after")):
            return  # a fence only marks a node
        name = "ProfilerStep" if is_step else name.removesuffix("_kernel_time")
        arguments = event.get("args")
        kind = str(arguments.get("op_name", "")) if isinstance(arguments, dict) else ""
        side = _side(category, name)
        key = name, kind, side
        if key not in self.operators:
            self.operators[key] = _Operator(category in _SCOPES, side)
        lane = f"{thread}/gpu" if side == "gpu" else thread
        spans = self.overhead if category == "overhead" else self.threads[lane]
        spans.append(_Span(start, us, self.operators[key]))

    def _place_overhead(self) -> None:
        """Put the overhead on the CPU thread with most calls, whose operators it has held up."""
        lanes = [spans for lane, spans in self.threads.items() if not lane.endswith("/gpu")]
        max(lanes, key=len, default=[]).extend(self.overhead)

    def _set_gpu_and_cpu_times(self, profile: Profile) -> None:
        """Set how long the GPU and the CPU each worked, if the program uses a GPU."""
        spans = _all_spans(self.threads)
        # A label on the GPU spans the gaps between its kernels too, so it is no work.
        on_gpu = [span for span in spans if span.operator.side == "gpu" and not span.operator.scope]
        no_work = [span for span in spans if span.operator.side in ("wait", "overhead")]
        if not on_gpu and not no_work:
            return
        on_cpu = [span for span in spans if span.operator.side != "gpu"]
        profile.gpu_ms = _covered_us(on_gpu) / 1000
        profile.cpu_ms = (_covered_us(on_cpu) - _covered_us(no_work)) / 1000

    def _set_threads_apart(self) -> list[Part]:
        """Return a part for each CPU thread, if several are traced.

        Only the busiest thread keeps its Python frames: those of the others are mostly waits.
        """
        threads = [thread for thread in self.threads if not thread.endswith("/gpu")]
        work = {}
        for thread in threads:
            work[thread] = [span for span in self.threads[thread] if not span.operator.scope]
        work_us = {thread: _covered_us(spans) for thread, spans in work.items()}
        if len(threads) < 2 or not any(work_us.values()):
            return []
        threads.sort(key=lambda thread: -work_us[thread])
        parts = []
        for thread in threads:
            name = f"thread {thread.partition('/')[2]}"
            if work[thread]:
                parts.append(Part(name, work_us[thread] / 1000))
            else:
                idle_ms = _covered_us(self.threads[thread]) / 1000
                parts.append(Part(f"{name}, which ran no operator", idle_ms, "unused"))
        for thread in threads[1:]:
            self.threads[thread] = work[thread]
        return parts

    def _total_us(self, outermost: dict[str, list[_Span]]) -> float:
        """Return the total time. Work side by side counts once, unless it is of separate runs."""
        runners = {thread for thread, _ in self.runs}
        if len(runners) < 2:
            return _covered_us(_all_spans(outermost))
        helping = []
        for thread, spans in outermost.items():
            if thread not in runners:
                helping += spans
        covered_us = sum(_covered_us(outermost.get(thread, []) + helping) for thread in runners)
        return min(covered_us, sum(us for _, us in self.runs))

    def finish(self) -> Profile:
        """Return the session's profile, after its last event."""
        self._place_overhead()
        parts = self._set_threads_apart()
        outermost = {thread: _assign_self_times(spans) for thread, spans in self.threads.items()}
        rows = []
        for (name, kind, _), operator in self.operators.items():
            if operator.calls:
                rows.append(operator.row(name, kind))
        total_ms = self._total_us(outermost) / 1000
        profile = replace(
            self.profile, rows=rows, row_count=len(rows), total_ms=total_ms, parts=parts
        )
        self._set_gpu_and_cpu_times(profile)
        if self.runs:
            profile.runs = len(self.runs)
            profile.stated_total_ms = sum(us for _, us in self.runs) / 1000
        return profile


def read_trace(text: str) -> Profile:
    """Read a trace of one or more sessions."""
    profile = Profile(format="Chrome trace")
    sessions = [_Trace(profile, 1)]
    for line, event in events(text, profile):
        # ONNX Runtime starts each session's trace by loading the model, and its clock from zero.
        if str(event.get("name")).startswith("model_loading") and sessions[-1].operators:
            sessions.append(_Trace(profile, line))
        sessions[-1].take(line, event)
    for session in sessions:
        for never_ended in session.begun.values():
            for line, event in never_ended:
                profile.note_unread(line, json.dumps(event, ensure_ascii=False))
    pieces = [(f"from line {session.line}", session.finish()) for session in sessions]
    return combine(pieces, "session")


def _all_spans(threads: dict[str, list[_Span]]) -> list[_Span]:
    return [span for spans in threads.values() for span in spans]


def _side(category: object, name: str) -> Side:
    if category in _ON_GPU:
        return "gpu"
    side = side_on_cpu(name) if category in _BESIDE_OPERATORS else "cpu"
    return "overhead" if category == "overhead" and side == "cpu" else side


def _time(value: Any) -> float:
    us = float(value)
    if not 0 <= us < _LATEST_US:
        raise ValueError(value)
    return us


def _assign_self_times(spans: list[_Span]) -> list[_Span]:
    """Give each moment of a thread to the innermost operator. Return the outermost spans."""
    outermost = []
    # For each enclosing span: its end, its operator, and whether it is or lies in more than scopes.
    around: list[tuple[float, _Operator, bool]] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.us)):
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
        if nested:
            operator.nested += 1
        around.append((start + us, operator, nested or not operator.scope))
    return outermost


def _covered_us(spans: list[_Span]) -> float:
    """Return the time that the spans cover. Where they overlap, it counts once."""
    covered = 0.0
    reached = -math.inf
    for start, us, _ in sorted(spans, key=lambda span: span.start):
        overlap = max(0.0, reached - start)
        covered += max(0.0, us - overlap)
        reached = max(reached, start + us)
    return covered

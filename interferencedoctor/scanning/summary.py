"""Puts what the timings ruled out into sentences."""

from __future__ import annotations

from ..model.evidence import Experiment
from ..model.report import Record
from ..words import listed


def _worst(experiments: list[Experiment]) -> str:
    return f"at most {max(each.slowdown.ratio for each in experiments if each.slowdown):.2f}x"


def note_ruled_out(record: Record) -> None:
    title = record.environment.title
    sentences = []
    grouped = [each for each in record.experiments if each.pattern == "lasting" and not each.culprit]
    doubted = {each.victim for each in grouped if each.verdict != "clear"}
    clear = [each for each in grouped if each.victim not in doubted]
    if clear:
        pinned = ", pins aside" if any(each.kind == "mask" for each in record.changes) else ""
        victims = listed(list(dict.fromkeys(title(each.victim) for each in clear)))
        sentences.append(
            f"No lasting slowdown of {victims} from the others' steps, in either order{pinned}: {_worst(clear)}"
        )
    proved = (
        each
        for each in record.experiments
        if (each.pattern, each.stage, each.verdict) == ("lasting", "confirm", "slower")
    )
    for trigger in dict.fromkeys(each.trigger for each in proved):
        spared = [each for each in record.experiments if (each.trigger, each.verdict) == (trigger, "clear")]
        if spared:
            workloads = listed(list(dict.fromkeys(each.workload for each in spared)), 4)
            sentences.append(f"{trigger} does not slow {workloads}: {_worst(spared)}")
    for patterns, sentence in (
        (("alternating",), "No slowdown of others by calls in alternation with {}"),
        (("workers", "threads"), "No loss from several workers in {}"),
        (("quota",), "No loss from the quota in {}"),
    ):
        tried = [each for each in record.experiments if each.pattern in patterns]
        doubted = {each.culprit for each in tried if each.verdict != "clear"}
        if clear := [each for each in tried if each.culprit not in doubted]:
            culprits = listed(list(dict.fromkeys(title(each.culprit) for each in clear)))
            sentences.append(f"{sentence.format(culprits)}: {_worst(clear)}")
    record.ruled_out[:0] = sentences

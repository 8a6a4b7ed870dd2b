"""One library reserved the GPU memory that another needs."""

from collections.abc import Iterator

from ...interventions import Variant
from ...model.findings import Finding
from .. import devices, wording
from ..knobs import Knobs
from ..mechanism import Evidence, Mechanism
from ..outcomes import program_failure

NAME = devices.MEMORY
_ADVICE = "Give each library a GPU or a process of its own, or keep the first on the CPU."


def findings(evidence: Evidence) -> Iterator[Finding]:
    record = evidence.record
    first = program_failure(record)
    holding = first and devices.reservation(record, first)
    for failure in evidence.failures:
        if failure.cause != "memory" or not holding:
            continue
        step, title = holding.step, record.environment.title
        victim = title(failure.library) if failure.library else "the program"
        share = f"{holding.mb / holding.total_mb:.0%} of GPU {step.subject}"
        lines = [
            f"That step took {devices.taken_mb(step):,} MB; {title(step.owner)} then held {holding}"
        ]
        if step.kind == "card":
            lines.append(
                "An estimate, from all that was in use on that GPU: "
                "NVML gives no figure for this process"
            )
        lines.append(
            f"{failure.location}, {failure.step}: {failure.message}"
            if failure.location
            else failure.message
        )
        finding = wording.from_change(
            NAME,
            "error",
            step,
            f"{title(step.owner)} reserves {share}, and {victim} runs out of memory",
            lines,
        )
        finding.victims, finding.stack, finding.fails = (
            list(filter(None, [failure.library])),
            failure.stack,
            True,
        )
        finding.advice = [] if any(candidates(finding, evidence)) else [_ADVICE]
        yield finding


def candidates(finding: Finding, evidence: Evidence) -> Iterator[Variant]:
    """The culprit may have reserved it through another library, as Flax does through JAX."""
    others = [
        library.name
        for library in evidence.record.environment.libraries
        if library.name not in finding.victims
    ]
    for name in dict.fromkeys([finding.culprit or "", *others]):
        yield from Knobs(evidence.record, [name]).on_demand()


MECHANISM = Mechanism(name=NAME, breaks=True, findings=findings, candidates=candidates)

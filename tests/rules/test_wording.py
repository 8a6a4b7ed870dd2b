"""What a report says agrees with itself."""

import pytest
from fixtures.records import blocks, scan_record, timing
from msgspec.structs import replace

from interferencedoctor.model.coverage import Miss
from interferencedoctor.model.timing import Pair
from interferencedoctor.report.render.content import summary
from interferencedoctor.rules.report import diagnose


def test_a_ratio_agrees_with_the_times_beside_it():
    pairs = [
        Pair(blocks(before), blocks(after)) for before, after in [(1, 3), (1.67, 2.1), (2.5, 9)]
    ]
    (experiment,) = diagnose(scan_record(replace(timing([]), pairs=pairs))).experiments
    assert experiment.after_ms / experiment.before_ms == pytest.approx(experiment.ratio, rel=0.005)


def test_could_not_tell_is_followed_by_a_sentence_and_by_no_count():
    record = scan_record(timing([1, 1, 1]))
    record.coverage.missed += [Miss("program", "failed"), Miss("fork", "failed")]
    report = diagnose(record)
    assert summary.verdict(report).text.startswith("Could not tell. Not checked: ")
    assert (
        summary.gate(report, "error").text
        == "Exit 3: not every check gave an answer, so this is not a pass."
    )

"""Healthy programs on real libraries, in which no rule for waste may find an error or a warning."""

import pytest
from fixtures.healthy import PROGRAMS

pytestmark = pytest.mark.timed


@pytest.mark.parametrize("python, source", PROGRAMS.values(), ids=PROGRAMS)
def test_no_error_and_no_warning(programs, two_cpus, python, source):
    script = programs.write(source)
    result = programs.run(script, python=python, prefix=two_cpus)
    assert result.report["program"]["exit_code"] == 0 and result.report["watch"]["code"]
    waste = [finding for finding in result.report["findings"] if finding["wastes"]]
    assert [finding["id"] for finding in waste if finding["severity"] != "note"] == []

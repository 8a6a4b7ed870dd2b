"""An option goes on the user's own line."""

import pytest

from interferencedoctor.interventions import SetOption
from interferencedoctor.interventions.variants import setup_of
from interferencedoctor.model.base import Location


@pytest.mark.parametrize(
    ("source", "edited"),
    [
        ("s = ort.Session(path)", "o = new(); s = ort.Session(path, options=o)"),
        ("s = Session(\n    'é',\n)", "o = new(); s = Session(\n    'é', options=o,\n)"),
        (
            "s = [Session(p, k=1) for p in ps]",
            "o = new(); s = [Session(p, k=1, options=o) for p in ps]",
        ),
    ],
)
def test_the_edit_moves_no_line(source, edited):
    line = Location("app.py", 1)
    option = SetOption(line=line, call="Session", code="o = new()", argument="options=o")
    (edit,) = setup_of((option,)).edits
    assert edit.rewrite(source) == edited

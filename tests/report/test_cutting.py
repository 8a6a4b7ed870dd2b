"""Cutting a script down, and taking its private strings out first."""

import ast
import textwrap

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from interferencedoctor.model.base import Location
from interferencedoctor.report.reproduction.cutting import Script
from interferencedoctor.report.reproduction.public_text import hide_strings, public_variables

SOURCE = """\
"What it does."
import os, numpy
import mine
size = 3
def work(dry):
    if dry:
        return
    try:
        data = numpy.ones(size)
    finally:
        mine.log()
    return data
if size > 5:
    os.remove(mine.path)
work(False)
"""


def script(source=SOURCE):
    return Script("app.py", ast.parse(source))


def test_what_needs_a_cut_statement_goes_with_it():
    lines = script().without_imports_of(["mine"]).without([(4, 0)]).lines()
    assert not any(word in "".join(lines) for word in ("mine", "size", "data", "What it does"))
    assert lines[-1] == "work(False)"


def test_a_branch_that_the_program_never_took_cannot_be_opened_by_a_cut():
    lines = script().only_reached([4, 6, 9, 11, 12, 13, 15]).lines()
    assert "os.remove" not in "".join(lines) and "        data = numpy.ones(size)" in lines


@seed(1)
@given(st.sets(st.sampled_from(script().statements)))
def test_any_cut_leaves_python_whose_lines_lead_back_to_the_script(cut):
    shorter = script().without(cut)
    compile("\n".join(shorter.lines()), "steps.py", "exec")
    places = [shorter.statement_on(line + 1) for line in range(len(shorter.lines()))]
    assert list(filter(None, places)) == shorter.statements and not cut & set(places)


def test_a_fix_follows_its_line_for_as_long_as_that_is_kept():
    line = Location("src/app.py", 9)
    assert "        restore()" in script().with_code_after(line, "restore()")
    assert script().without([(9, 8)]).with_code_after(line, "restore()") == []


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("ones(3, 'uint8')", "ones(3, 'uint8')"),
        ("open('/home/ada/sales.csv', 'w')", "open('text1', 'w')"),
        ("login('ada', 'tulips', 'ada')", "login('text1', 'text2', 'text1')"),
        ("password = 'uint8'", "password = 'text1'"),
        ("f'for {name} of Acme'", "f'text1{name}text2'"),
        ("send(b'abc', '4111111111111111')", "send(b'text1', 'text2')"),
        ("os.environ['OMP_NUM_THREADS'] = '1'", "os.environ['OMP_NUM_THREADS'] = '1'"),
        ("rmtree('/')", "rmtree('text1')"),
    ],
)
def test_only_public_strings_stay(source, shown):
    tree = ast.parse(textwrap.dedent(source))
    hide_strings(tree, [], lambda words: words & {"uint8"})
    assert ast.unparse(tree) == shown


def test_only_settings_stay_of_the_variables():
    given = {"OMP_PROC_BIND": "true", "LD_PRELOAD": "/home/ada/libx.so", "API_KEY": "abc"}
    assert public_variables(given) == {"OMP_PROC_BIND": "true"}

"""The user's whole environment is a suspect, and what it holds stays private."""

import pytest
from fixtures.fake_subject import FakeProgram, Truth, error
from fixtures.loading import Reader
from fixtures.scans import verified

from interferencedoctor.rules.questions import baseline_question
from interferencedoctor.rules.report import diagnose
from interferencedoctor.rules.users_variables import UsersVariables
from interferencedoctor.strategies.cure_failure import cure_failure

NAMES = [f"NAME_{letter}" for letter in "ABCDEFGHIJKLMNOPQRSTUVWX"]


def examined(behaviour, values=None, **fields):
    fake = FakeProgram(behaviour).observe()
    fake.engine.fails_again(baseline_question(fake.record, "unobserved"))
    cure_failure(fake.engine, UsersVariables(dict.fromkeys(NAMES, "1") | (values or {}), **fields))
    return diagnose(fake.record)


def fails_with(harmful, needed=None, message="OSError: no"):
    def behaviour(names, fake):
        if needed in names:
            return Truth(failure=error("KeyError", 1))
        return Truth(failure=None if harmful in names else error(message, 7))

    return behaviour


@pytest.mark.parametrize("needed", [None, "NAME_A", "NAME_L", "NAME_X"])
@pytest.mark.parametrize("harmful", ["NAME_B", "NAME_K", "NAME_W"])
def test_the_one_that_matters_is_found_even_if_the_program_needs_another(harmful, needed):
    report = examined(fails_with(harmful, needed))
    assert [finding.id for finding in report.findings] == [f"environment:{harmful}"]
    assert report.cure.fixes[0].env == {harmful: None}


@pytest.mark.parametrize(
    ("message", "in_binaries"), [("OSError: bad NAME_K", ()), ("OSError: no", ("NAME_K",))]
)
def test_one_that_the_error_or_a_binary_names_is_tried_first(message, in_binaries):
    report = examined(fails_with("NAME_K", message=message), in_binaries=frozenset(in_binaries))
    tried = {one.variable for trial in report.trials for one in trial.interventions}
    assert tried == {"NAME_K"}


def test_one_that_may_choose_a_host_is_not_unset_for_a_guess():
    report = examined(fails_with("NAME_K"), guarded=frozenset(["NAME_K"]))
    assert report.cure is None
    assert "without 23 of your variables" in report.findings[0].evidence[-1]


def test_of_a_list_of_folders_only_the_harmful_one_goes():
    def behaviour(names, fake):
        folders = fake.setup.env.get("PLUGINS", "/b") or ""
        return Truth(failure=error("OSError") if "/b" in folders else None)

    report = examined(behaviour, {"PLUGINS": "/a:/b:/c"})
    assert report.cure.fixes[0].env == {"PLUGINS": "/a:/c"}


def test_a_real_librarys_variable_is_found_and_no_other_is_named(programs):
    variables = {"ODD_SWITCH": "1", "CLIENT_ACME_MERGER": "1"}
    result = Reader(programs).run("--verify", env=variables)
    finding = result.finding("environment:ODD_SWITCH")
    assert (finding["culprit"], verified(finding)[0]["env"]) == (None, {"ODD_SWITCH": None})
    assert "ACME" not in result.out


@pytest.mark.slow
def test_a_minimal_environment_keeps_what_a_program_needs_and_names_nothing(programs):
    source = """
        import os
        kept = os.environ["OWN_SETTING"], os.environ["QUE" "UE"], os.environ["SERVICE_" "TOKEN"]
        os.environ["DRY_" "RUN"]
        import reader
        1 / 0
    """
    variables = {"OWN_SETTING": "1", "QUEUE": "amqp://test.invalid", "SERVICE_TOKEN": "made-up"}
    variables |= {"DRY_RUN": "1", "CLIENT_ACME_MERGER": "1"}
    result = Reader(programs).run("--verify", source=source, env=variables)
    assert "of your variables" in result.out and "ACME" not in result.out
    assert "KeyError" not in result.out

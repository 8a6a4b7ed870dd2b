"""`run --verify` on programs that fail, with libraries that no probe describes."""

import pytest
from fixtures.scans import verified

PLAIN = {"python": "python3.11"}


def verify(programs, source, *options):
    return programs.run("--verify", "--hang-after", "1", *options, programs.write(source), **PLAIN)


def told(finding):
    return " ".join(finding["evidence"])


def assert_nobody_is_accused(result):
    assert (result.code, result.errors) == (3, [])
    assert result.finding("unexplained:program")["culprit"] is None


@pytest.mark.parametrize("at_import", [True, False])
def test_a_crash_is_cured_by_another_order(programs, library, at_import):
    library("bystander"), library("early", "claim"), library("late", "enter", *["use"] * at_import)
    result = verify(programs, "import bystander, early\nimport late\nlate.native.use()")
    finding = result.finding("import-order:early+late")
    assert (finding["culprit"], finding["victims"], finding["location"]["line"]) == (
        "early",
        ["late"],
        3 - at_import,
    )
    assert finding["stack"][0] == "use (liblate.so)"
    assert (finding["fixes"][0]["code"], finding["fixes"][0]["status"]) == (
        "import late",
        "verified",
    )
    assert result.report["cure"]["cures"] == [finding["id"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "options"),
    [
        ("assert not late.native.is_late()", []),
        ("print(late.native.is_late(), file=open('answer', 'w'))", ["--check", "grep 0 answer"]),
    ],
)
def test_so_is_an_ordinary_exception_or_a_wrong_answer(programs, library, ending, options):
    library("early", "claim"), library("late", "enter")
    finding = verify(programs, f"import early, late\n{ending}", *options).finding(
        "import-order:early+late"
    )
    assert (finding["culprit"], len(verified(finding))) == ("early", 1)


@pytest.mark.slow
def test_an_order_that_only_moves_the_failure_is_no_cure(programs, library):
    library("left", "enter", "claim"), library("right", "enter", "claim")
    result = verify(
        programs, "import left, right\nleft.native.enough()\nright.native.use()\nleft.native.use()"
    )
    finding = result.finding("import-order:left+right")
    assert "Loading right first only moves the failure to left" in told(finding)
    assert not verified(finding)


@pytest.mark.slow
@pytest.mark.parametrize(
    "later", ["", "from early import native\nnative.enough()", "early.native.enough()"]
)
def test_a_clash_in_every_order_is_cured_by_leaving_a_package_out_until_it_is_needed(
    programs, library, later
):
    library("early", "claim"), library("late")
    source = f"import early\nimport late\nhold = late.native\nhold.enter(), hold.use()\n{later}"
    finding = verify(programs, source).finding("import-order:early+late")
    assert (finding["culprit"], verified(finding)[0]["postponed"]) == ("early", ["early"])


@pytest.mark.slow
def test_a_package_that_only_a_library_imports_is_kept_out(programs, library):
    library("early", "claim"), library("late")
    with (programs.folder / "site-packages" / "late.py").open("a") as module:
        module.write("\ntry:\n    import early\nexcept ImportError:\n    pass\nnative.enter()")
    finding = verify(programs, "import late\nlate.native.use()").finding("import-order:early+late")
    assert "sys.modules['early'] = None" in verified(finding)[0]["code"]


@pytest.mark.slow
@pytest.mark.parametrize("at_import", [True, False])
@pytest.mark.parametrize(
    ("change", "harmed", "restored"),
    [
        ("set_variables", "os.system('test -z $HARMFUL') == 0", "HARMFUL"),
        ("set_locale", "locale.setlocale(locale.LC_NUMERIC) == 'C'", "setlocale"),
        ("ignore_children", "os.system('true') == 0", "SIGCHLD"),
    ],
)
def test_changed_state_is_followed_to_the_call_that_it_harms(
    programs, library, change, harmed, restored, at_import
):
    library("meddler", *[change] * at_import)
    call = "pass" if at_import else f"meddler.native.{change}()"
    result = verify(programs, f"import locale, os\nimport meddler\n{call}\nassert {harmed}")
    finding = result.finding("environment:meddler")
    assert (result.errors, finding["location"]["line"]) == ([finding["id"]], 3 - at_import)
    assert "program.py:4" in told(finding)
    assert (
        restored in verified(finding)[0]["code"] and "HARMLESS" not in verified(finding)[0]["code"]
    )


@pytest.mark.slow
def test_a_knob_in_a_strangers_binary_cures(programs, library):
    library("needy")
    finding = verify(programs, "import needy\nneedy.native.need_few_threads()").finding(
        "unexplained:needy"
    )
    assert verified(finding)[0]["env"] == {"STRANGER_THREADS": "1"}


@pytest.mark.slow
def test_a_variable_of_the_users_is_unset(programs, library):
    library("bystander")
    script = programs.write("import bystander, os\nassert 'OMP_PLACES' not in os.environ")
    result = programs.run("--verify", script, env={"OMP_PLACES": "cores"}, **PLAIN)
    finding = result.finding("environment:OMP_PLACES")
    assert (result.code, finding["culprit"], verified(finding)[0]["env"]) == (
        1,
        None,
        {"OMP_PLACES": None},
    )


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--verify"]])
@pytest.mark.parametrize("at_import", [True, False])
def test_a_crash_that_nothing_cures_accuses_nobody(programs, library, options, at_import):
    library("bystander"), library("brittle", "claim", "enter", *["use"] * at_import)
    script = programs.write("import bystander\nimport brittle\nbrittle.native.use()")
    assert_nobody_is_accused(programs.run(*options, script, **PLAIN))


def test_a_key_error_is_the_programs_own(programs, library):
    library("early"), library("late")
    result = verify(programs, "import early, late\nsettings = {}\nsettings['size']")
    lead = result.finding("unexplained:program")
    assert_nobody_is_accused(result)
    assert (lead["title"], lead["location"]["line"], lead["suspects"]) == (
        "The program fails in its own code",
        3,
        [],
    )
    assert "KeyError: 'size'" in told(lead)


def test_a_crash_that_came_only_once_is_not_pursued(programs, library):
    library("early", "claim"), library("late", "enter")
    source = "import os, early, late\nif not os.path.exists('crashed'):\n"
    source += "    os.mkdir('crashed')\n    late.native.use()"
    result = verify(programs, source, "--in-place")
    assert_nobody_is_accused(result)
    assert "failed 0 times in 3" in told(result.finding("unexplained:program"))


def test_a_failure_in_every_other_run_is_cured_by_nothing(programs, library):
    library("early"), library("late")
    source = (
        "import early, late\nruns = open('runs', 'a')\nruns.write('.')\nassert runs.tell() % 2 == 0"
    )
    assert_nobody_is_accused(verify(programs, source, "--in-place"))


def test_plain_run_gives_the_leads_and_the_command(programs, library):
    library("meddler", "set_variables"), library("late", "claim", "enter")
    lead = programs.run(programs.write("import meddler, late\nlate.native.use()"), **PLAIN).finding(
        "unexplained:program"
    )
    assert "Lead: meddler had changed HARMFUL and HARMLESS" in told(lead)
    assert "run --verify --python <env> program.py`" in lead["advice"][0]


def test_a_spin_is_a_hang(programs, library):
    library("stuck")
    result = programs.run(
        "--hang-after", "1", programs.write("import stuck\nstuck.native.wait_busily()"), **PLAIN
    )
    finding = result.finding("unexplained:program")
    assert (result.code, finding["location"]["line"], finding["stack"][0]) == (
        1,
        2,
        "wait_busily (libstuck.so)",
    )


@pytest.mark.slow
def test_a_long_computation_is_none(programs, library):
    library("busy")
    result = programs.run(
        "--hang-after", "1", programs.write("import busy\nbusy.native.compute_for(4)"), **PLAIN
    )
    assert (result.code, result.report["program"]["exit_code"]) == (0, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "title"),
    [
        ("import busy\nbusy.native.compute_for(99)", "one call of busy"),
        ("left = 1\nwhile left: left -= 2", "a loop of its own"),
    ],
)
def test_a_run_that_is_stopped_in_one_place_is_no_pass(programs, library, source, title):
    library("busy")
    result = programs.run("--duration", "3", programs.write(source), **PLAIN)
    lead = result.finding("unexplained:program")
    assert_nobody_is_accused(result)
    assert title in lead["title"] and lead["location"]["line"] == 2 and lead["stack"]


def test_any_run_that_is_stopped_shows_where_it_stood(programs):
    result = programs.run("--duration", "2", programs.write("import time\ntime.sleep(99)"), **PLAIN)
    (stack,) = result.report["program"]["stacks"].values()
    assert result.code == 0 and stack[-1].endswith("program.py:2)")


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL", "SIGUSR1"])
def test_a_childs_death_by_any_signal_counts(programs, name):
    source = f"""
        import multiprocessing, os, signal
        child = multiprocessing.Process(target=lambda: os.kill(os.getpid(), signal.{name}))
        child.start(), child.join()
    """
    result = programs.run(programs.write(source), **PLAIN)
    assert_nobody_is_accused(result)
    assert f"died of {name}" in told(result.finding("unexplained:program"))


def test_a_pool_that_waits_for_a_dead_worker_is_ended(programs):
    source = "import multiprocessing, signal\n"
    source += "multiprocessing.Pool(1).map(signal.raise_signal, [signal.SIGKILL])"
    result = programs.run("--hang-after", "1", programs.write(source), **PLAIN)
    assert (result.code, result.report["program"]["ended"]) == (3, "stopped because it hung")


def test_children_that_the_program_ends_itself_are_no_failure(programs):
    source = """
        import multiprocessing, time
        with multiprocessing.Pool(2) as pool:
            pool.map_async(time.sleep, [9, 9])
            time.sleep(0.3)
    """
    assert programs.run(programs.write(source), **PLAIN).code == 0


@pytest.mark.slow
def test_a_program_that_asks_for_fork_by_name_is_spawned_too(programs, library):
    library("pooled")
    source = """
        import multiprocessing, pooled
        def work():
            pooled.native.work()
        if __name__ == "__main__":
            work()
            child = multiprocessing.get_context("fork").Process(target=work)
            child.start(), child.join()
    """
    assert (
        '"fork" to "spawn"' in verified(verify(programs, source).finding("fork:pooled"))[0]["note"]
    )


def test_an_exception_that_native_code_only_prints_is_not_the_failure(programs):
    source = """
        import ctypes
        ctypes.pythonapi.PyRun_SimpleString(b"raise OSError('only printed')")
        raise KeyError("fatal")
    """
    lead = programs.run(programs.write(source), **PLAIN).finding("unexplained:program")
    assert (lead["evidence"][0], lead["location"]["line"]) == ("KeyError: 'fatal'", 3)


def test_a_trial_on_an_older_python_has_its_native_stack(programs, library):
    library("brittle", "claim", "enter")
    result = programs.run(
        "--verify", programs.write("import brittle\nbrittle.native.use()"), python="python3.8"
    )
    assert result.finding("unexplained:program")["stack"][0] == "use (libbrittle.so)"

"""Libraries that no probe describes, built here from a few lines of C."""

import pytest


@pytest.mark.timed
@pytest.mark.parametrize(
    "call, id", [("pin", "affinity:bully"), ("start_spinning", "spin:bully"), ("enter", None)]
)
def test_one_stranger_slows_another(programs, library, two_cpus, call, id):
    library("bully"), library("meek")
    script = programs.write(f"""
        import bully, meek, time
        bully.native.{call}()
        end = time.monotonic() + 1
        while time.monotonic() < end:
            meek.native.work()
    """)
    result = programs.run(script, prefix=two_cpus)
    assert result.errors == ([id] if id else [])
    if id:
        assert (result.finding(id)["location"]["line"], result.finding(id)["victims"]) == (
            2,
            ["meek"],
        )


def test_a_changed_float_mode_is_cured_around_the_import(programs, library):
    library("rounder", "round_up")
    finding = programs.run("--verify", programs.write("import os\nimport rounder")).finding(
        "float-mode:rounder"
    )
    assert (finding["location"]["line"], finding["fixes"][0]["status"]) == (2, "verified")


def test_a_fix_that_fails_the_program_is_harmful_and_every_run_gets_the_input(programs, library):
    library("rounder")
    script = programs.write("""
        import rounder
        print(input(), file=open("inputs", "a"))
        one = 1.0
        rounder.native.round_up()
        assert one + 1e-30 > one
    """)
    result = programs.run("--verify", "--in-place", script, stdin="typed\n")
    finding = result.finding("float-mode:rounder")
    assert [fix["status"] for fix in finding["fixes"]] == ["harmful"]
    assert (programs.folder / "inputs").read_text() == "typed\n" * len(result.runs)


def test_without_verify_it_runs_once(programs, library):
    library("rounder", "round_up")
    result = programs.run(programs.write("import rounder\nprint(file=open('runs', 'a'))"))
    assert [fix["status"] for fix in result.finding("float-mode:rounder")["fixes"]] == ["untested"]
    assert (programs.folder / "runs").read_text() == "\n"


def test_a_hang_names_the_shared_object(programs, library):
    script = programs.write(
        f"import ctypes\nstuck = ctypes.CDLL({str(library('stuck'))!r})\nstuck.deadlock()"
    )
    result = programs.run("--hang-after", "1", script)
    (finding,) = [found for found in result.report["findings"] if found["severity"] == "error"]
    assert (finding["id"], finding["culprit"], finding["suspects"]) == (
        "unexplained:program",
        None,
        ["libstuck"],
    )
    assert finding["location"]["line"] == 3
    assert "deadlock (libstuck.so)" in finding["stack"]


@pytest.mark.parametrize("python", ["python3.8", "python3.13"])
def test_a_module_of_the_users_that_loads_a_shared_object_is_run_once(programs, library, python):
    opens = f"import ctypes\nnative = ctypes.CDLL({str(library('stranger'))!r})"
    programs.write(f"{opens}\nprint(file=open('runs', 'a'))\nraise KeyError('size')", "mine.py")
    lead = programs.run(programs.write("import stranger\nimport mine"), python=python).finding(
        "unexplained:program"
    )
    assert (programs.folder / "runs").read_text() == "\n"
    assert (lead["location"], lead["suspects"]) == ({"file": "mine.py", "line": 4}, [])


@pytest.mark.parametrize("python", ["python3.8", "python3.13"])
def test_a_change_belongs_to_the_shared_object_that_the_users_line_calls(programs, library, python):
    programs.write(
        f"import ctypes\nnative = ctypes.CDLL({str(library('rounder'))!r})\nnative.round_up()",
        "mine.py",
    )
    finding = programs.run(programs.write("import mine"), python=python).finding(
        "float-mode:librounder"
    )
    assert finding["location"] == {"file": "mine.py", "line": 3}


def test_a_thread_count_that_the_users_own_module_sets_is_no_fault(programs, library, two_cpus):
    programs.write(
        f"import ctypes, cv2\nctypes.CDLL({str(library('stranger'))!r})\ncv2.setNumThreads(1)",
        "mine.py",
    )
    frame = "numpy.zeros((1080, 1920, 3), 'uint8')"
    frames = f"for _ in range(40):\n    cv2.cvtColor({frame}, cv2.COLOR_BGR2HSV)"
    result = programs.run(programs.write(f"import cv2, numpy, mine\n{frames}"), prefix=two_cpus)
    assert (result.code, result.errors) == (0, [])


@pytest.mark.slow
@pytest.mark.timed
@pytest.mark.parametrize("options", [[], ["--verify"]])
def test_a_pin_that_hides_from_a_trace_function_is_found(programs, library, two_cpus, options):
    library("bully"), library("meek")
    script = programs.write("""
        import bully, meek, sys
        if sys.gettrace() is None:
            bully.native.pin()
        for _ in range(100):
            meek.native.work()
    """)
    result = programs.run(*options, script, python="python3.11", prefix=two_cpus)
    assert (result.errors, result.finding("affinity:bully")["location"]["line"]) == (
        ["affinity:bully"],
        3,
    )


def test_a_program_that_tracing_breaks_is_not_blamed(programs):
    source = """
        def build(width=2):
            given = locals()
            return (lambda width: width)(**given)
        build()
    """
    result = programs.run("--verify", programs.write(source), python="python3.11")
    assert (result.code, result.report["findings"], result.report["program"]["untraceable"]) == (
        0,
        [],
        True,
    )


@pytest.mark.timed
def test_libraries_that_a_function_imports_are_named_from_samples(programs, library, two_cpus):
    library("bully"), library("meek")
    script = programs.write("""
        def main():
            import bully, meek
            bully.native.pin()
            for _ in range(100):
                meek.native.work()
        main()
    """)
    finding = programs.run(script, python="python3.11", prefix=two_cpus).finding("affinity:bully")
    assert (finding["location"]["line"], finding["victims"]) == (3, ["meek"])

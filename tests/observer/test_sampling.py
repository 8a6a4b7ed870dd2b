"""Sampled figures are marked as estimates.

From Python 3.12, and in a traced trial, a change has its exact line.
"""

import pytest
from support import TRACE_ONLY, VERSIONS

LOOP = "for number in range(400000):\n    total = number * number\n"
SPIN = "def spin():\n    for number in range(400000):\n        total = number * number\n"
CALLS = "import fractions\nfor number in range(20000):\n    fractions.Fraction(number, 7)\n"
PIN = "bully.native.pin()  # pins"
IN_THREAD = "threading.Thread(target=spin).start()"
AFTER = {
    "a loop at the top level": LOOP + f"{PIN}",
    "a loop in the same function": f"{SPIN}    {PIN}\nspin()",
    "a function that has returned": f"{SPIN}def main():\n    spin()\n    {PIN}\nmain()",
    "a loop, in a function that is defined later": LOOP + f"def setup():\n    {PIN}\nsetup()",
    "a rare branch of a loop": LOOP + f"    if number == 300000:\n        {PIN}",
    "a recursion": f"def fib(n):\n    return n if n < 2 else fib(n - 1) + fib(n - 2)\n"
    f"fib(24)\n{PIN}",
    "a pause of a generator": "def steps():\n    bully.native.pin((yield))  # pins\n"
    "    yield\nlist(steps())",
    "a comprehension": f"squares = [number * number for number in range(400000)]\n{PIN}",
    "calls into Python code": CALLS + f"{PIN}",
    "one long call into Python code": "import copy\n"
    f"copy.deepcopy([[number] for number in range(30000)])\n{PIN}",
    "a loop in a thread": f"import threading, time\n{SPIN}    {PIN}\n"
    f"    time.sleep(0.1)\n{IN_THREAD}",
    "a caught RecursionError": "def down():\n    down()\n"
    f"try:\n    down()\nexcept RecursionError:\n    pass\n{PIN}",
}


@pytest.mark.parametrize("options", [[], [TRACE_ONLY]], ids=["plain", "traced"])
@pytest.mark.parametrize("python", VERSIONS)
def test_a_change_keeps_its_line_after(programs, library, two_cpus, python, options):
    library("bully")
    expected = {}
    for number, (name, source) in enumerate(AFTER.items()):
        # Python drops a trace function that it cannot call.
        is_traced = options and "RecursionError" not in name
        is_exact = is_traced or python in ("python3.12", "python3.13")
        lines = f"import bully\n{source}\nprint(bully.__name__)".splitlines()
        programs.write("\n".join(lines), f"case{number}.py")
        expected[f"case{number}.py"] = (
            name,
            1 + [line.endswith("# pins") for line in lines].index(True),
            "bully",
            not is_exact,
        )
    script = programs.write('for file in case*.py; do python "$file"; done', "all.sh")
    report = programs.run(*options, script, python=python, prefix=two_cpus).report
    masks = [change for change in report["changes"] if change["kind"] == "mask"]
    pins = {change["location"]["file"]: change for change in masks}
    found = {
        file: (expected[file][0], pin["location"]["line"], pin["owner"], pin["estimated"])
        for file, pin in pins.items()
    }
    assert found == expected
    assert not [
        process for process in report["watch"]["processes"] if process.get("dropped_events")
    ]


def test_a_change_among_hot_lines_accuses_nobody(programs, library, two_cpus):
    library("bully"), library("meek")
    script = programs.write("""
        import bully, meek
        for number in range(300000):
            meek.native.enter()
            (bully.native.pin if number == 200000 else bully.native.enter)()
        print(number)
    """)
    changes = programs.run(script, prefix=two_cpus).report["changes"]
    (pin,) = [change for change in changes if change["kind"] == "mask"]
    assert (pin["owner"], pin["untraced"], pin["estimated"]) == (None, True, True)


@pytest.mark.slow
@pytest.mark.timed
@pytest.mark.parametrize(
    "python", ["python3.8", "python3.11", "python3.13", "python3.14", "free-threaded"]
)
def test_plain_python_is_ranked_by_its_real_cost(programs, python):
    result = programs.run(programs.path("plain.py"), python=python)
    seconds = {name: float(value) for name, value in map(str.split, result.err.splitlines()[1:])}
    source = programs.path("plain.py").read_text().splitlines()
    for name, measured in seconds.items():
        own = [
            line
            for line in result.report["lines"]
            if source[line["location"]["line"] - 1].endswith(f"# {name}")
        ]
        assert all(
            line["estimated"] or line["hits"] == 1 for line in own
        )  # one hit can be timed whole
        assert sum(line["total_ms"] for line in own) == pytest.approx(
            1000 * measured, rel=0.25, abs=30
        )
    assert (result.code, len(seconds)) == (0, 3)


@pytest.mark.parametrize("python", VERSIONS)
def test_a_hot_line_during_shutdown_prints_nothing(programs, python):
    script = programs.write("""
        import atexit, time
        def spin():
            until = time.perf_counter() + 0.8
            while time.perf_counter() < until:
                pass
        atexit.register(spin)
        spin()
    """)
    result = programs.run(script, python=python)
    assert (result.code, result.err.splitlines()[1:]) == (0, [])


@pytest.mark.slow
def test_a_function_that_was_hot_can_still_be_compiled_and_pickled(programs):
    script = programs.write("""
        import cloudpickle, numba, numpy
        def total(count):
            value = 0.0
            for number in range(count):
                value += number
            return numpy.sqrt(value)
        plain, compiled = total(300000), numba.njit(total)(300000)
        print(plain == compiled == cloudpickle.loads(cloudpickle.dumps(total))(300000))
    """)
    assert programs.run(script, python="ml").err.splitlines()[-1] == "True"

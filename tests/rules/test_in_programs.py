"""Look-alikes in real programs, through `run`, each beside its healthy twin."""

import os

import pytest
from support import ROOT, TRACE_ONLY, doctor, environment, missing

PROGRAMS = ROOT / "tests" / "programs" / "lookalikes"
pytestmark = pytest.mark.timed


def run(env, program, *arguments, options=(TRACE_ONLY,)):
    """By default each call is timed in a traced trial, and no setting is tried."""
    result = doctor(
        "run",
        "--python",
        environment(env),
        "--format",
        "json",
        *options,
        PROGRAMS / program,
        *arguments,
    )
    assert result.report["program"]["exit_code"] == 0, result.err
    return result


def mechanisms(result):
    return [finding["mechanism"] for finding in result.report["findings"]]


def line_marked(program, word):
    return [
        line.endswith(f"# {word}") for line in (PROGRAMS / program).read_text().splitlines()
    ].index(True) + 1


def note(result, id):
    """The finding, from a report that calls nothing interference."""
    finding = result.finding(id)
    assert (finding["severity"], result.errors, result.code) == ("note", [], 0)
    return finding


@pytest.mark.mechanism
@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "library", "wait"),
    [("mxnet", "mxnet", "wait_to_read"), ("more", "jax", "block_until_ready")],
)
def test_a_read_that_waits_for_queued_work(env, library, wait):
    program = f"{library}_dot.py"
    finding = note(run(env, program), f"deferred-work:{library}")
    assert finding["location"]["line"] == line_marked(program, "waits")
    assert f"{program}:{line_marked(program, 'queues')} queued" in finding["title"]
    assert wait in finding["advice"][0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "words", "mark", "id", "lead"),
    [
        ("mxnet", ["mxnet_dot.py"], "waits", "deferred-work:mxnet", "may only wait"),
        ("demo", ["convert.py", "Lab"], "converts", "hot-spot:program", "warm-up"),
        ("ml", ["boxes.py", "loop"], None, "hot-spot:program", "small-calls"),
    ],
)
def test_samples_give_the_lead(env, words, mark, id, lead):
    finding = note(run(env, *words, options=()), id)
    assert lead in finding["title"] + finding["advice"][0] and "--verify" in " ".join(
        finding["advice"]
    )
    assert not mark or finding["location"]["line"] == line_marked(words[0], mark)


def test_parallel_calls_sleeps_and_io_are_only_hot_spots():
    result = run("demo", "honest_waits.py", options=())
    assert "deferred-work" not in mechanisms(result)
    sleep = f"honest_waits.py:{line_marked('honest_waits.py', 'sleeps')} "
    assert any(sleep in entry for entry in note(result, "hot-spot:program")["evidence"])


@pytest.mark.slow
def test_the_first_lab_conversion():
    finding = note(run("demo", "convert.py", "Lab"), "warm-up:cv2")
    assert finding["location"]["line"] == line_marked("convert.py", "converts")
    assert "warm-up" not in mechanisms(run("demo", "convert.py", "GRAY"))


@pytest.mark.mechanism
@pytest.mark.slow
def test_a_compilation_for_each_shape():
    finding = note(run("more", "jax_shapes.py"), "warm-up:jax")
    assert "each new shape" in finding["title"] and finding["evidence"][0].count(" first ") == 3


@pytest.mark.mechanism
@pytest.mark.slow
def test_a_box_suppression_loop():
    assert (
        "torchvision.ops.nms"
        in note(run("ml", "boxes.py", "loop"), "small-calls:torch")["advice"][0]
    )
    assert "small-calls" not in mechanisms(run("ml", "boxes.py", "vectorised"))


@pytest.mark.slow
def test_interference_comes_before_a_look_alike():
    if len(os.sched_getaffinity(0)) < 2:
        missing("a second CPU")
    found = mechanisms(run("demo", "pinned_and_cold.py"))
    assert found.index("affinity") < found.index("warm-up") and "hot-spot" not in found

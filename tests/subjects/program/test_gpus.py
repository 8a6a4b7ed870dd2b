"""The rules for GPUs, on a stand-in for the driver.

The processes and nvidia-ml-py are real, but no GPU is.
"""

import shutil
import sys

import pytest
from fixtures.build import HERE, compile_library
from fixtures.scans import faults
from support import TRACE_ONLY, doctor

CROWDED = """
    import hoarder, tensors
    hoarder.reserve()
    tensors.empty({})
"""
FORKED = """
    import multiprocessing
    import tensors

    def score(mb):
        tensors.empty(mb)

    if __name__ == "__main__":
        {}
        with multiprocessing.Pool(2) as pool:
            pool.map(score, [10, 20])
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu") / "site-packages"
    compile_library("gpu.c", folder / "libnvidia-ml.so.1")
    (folder / "old").mkdir()
    compile_library("gpu.c", folder / "old" / "libnvidia-ml.so.1", "-DOLD_DRIVER")
    for name in ("hoarder", "tensors"):
        (folder / name).mkdir()
        shutil.copy(HERE / "gpu_library.py", folder / name / "core.py")
        compile_library("gpu.c", folder / name / "libcore.so", "-Wl,-Bsymbolic")
        (folder / name / "__init__.py").write_text("from .core import *\n")
    return folder


@pytest.fixture
def run(installed, programs):
    def run(source, *options, driver=True, prefix=(), **variables):
        env = {
            "GPU_FOLDER": programs.folder,
            "PYTHONPATH": installed,
            "LD_LIBRARY_PATH": installed if driver else "",
        }
        if "--verify" in options or TRACE_ONLY in options:
            options += (
                "--in-place",
            )  # the stand-in keeps the card's state in a file, which the doctor reads too
        arguments = [
            "--python",
            sys.executable,
            "--format",
            "json",
            *options,
            programs.write(source),
        ]
        return doctor("run", *arguments, env=env | variables, prefix=prefix)

    return run


def mechanisms(result):
    return [finding["mechanism"] for finding in result.report["findings"]]


def cures(finding):
    return [fix for fix in finding["fixes"] if fix["status"] == "verified"]


def test_the_step_that_makes_a_context_and_what_it_takes(run):
    result = run("import tensors\nprint()\ntensors.empty(700)\n")
    (change,) = [change for change in result.report["changes"] if change["kind"] == "device"]
    assert (change["owner"], change["location"]["line"], change["after"]) == ("tensors", 3, "1000")
    assert result.report["host"]["gpus"] == [{"number": 0, "name": "Stand-in", "memory_mb": 8000}]
    assert (result.code, faults(result)) == (0, [])


def test_without_a_driver_nothing_is_said_of_gpus(run):
    result = run("import tensors\ntensors.empty(700)\n", driver=False)
    assert (result.code, result.report["host"]["gpus"], result.report["skipped"]) == (0, [], [])
    kinds = {change["kind"] for change in result.report["changes"]}
    assert not {"cuda", "device", "card"} & kinds


@pytest.mark.parametrize("system", ["IN_WSL", "IS_SPLIT", "IS_HIDDEN", "IS_LOST", "MISMATCH"])
def test_no_driver_troubles_a_program_on_the_cpu(run, system):
    result = run("import time\ntime.sleep(0.3)", **{f"GPU_{system}": 1})
    assert (result.code, result.report["verdict"], result.report["skipped"]) == (0, "clear", [])


@pytest.mark.parametrize(
    ("system", "gpus", "held", "gaps"),
    [
        ("BESIDE_OTHER", [(1, "Stand-in", 8000)], [("device", "1000")], []),
        ("IN_WSL", [(0, "", 8000)], [("card", "1000")], []),
        ("IS_SPLIT", [(0, "Stand-in", 8000)], [("device", "1000")], ["Not Supported"]),
        ("IS_HIDDEN", [(0, "Stand-in", None)], [], ["Insufficient Permissions", "Not Supported"]),
        ("IS_LOST", [(0, "Stand-in", None)], [], ["GPU is lost", "GPU is lost"]),
        ("MISMATCH", [], [], ["RM has detected an NVML/RM version mismatch."]),
    ],
)
def test_each_system_tells_what_it_can_and_the_rest_is_a_gap(run, system, gpus, held, gaps):
    source = "import tensors\ntensors.empty(700)\ntensors.compute(500_000)\n"
    report = run(source, **{f"GPU_{system}": 1}).report
    assert [tuple(gpu.values()) for gpu in report["host"]["gpus"]] == gpus
    holdings = [change for change in report["changes"] if change["kind"] in ("device", "card")]
    assert [(change["kind"], change["after"]) for change in holdings] == held
    assert sorted(gap["reason"].rpartition("NVML says: ")[2] for gap in report["skipped"]) == gaps


def test_an_older_driver_is_asked_in_its_own_words(run, installed):
    result = run("import tensors\ntensors.empty(700)\n", LD_LIBRARY_PATH=installed / "old")
    (change,) = [change for change in result.report["changes"] if change["kind"] == "device"]
    assert (result.code, change["after"], result.report["skipped"]) == (0, "1000", [])


def test_a_library_that_cannot_start_on_a_full_card_is_a_lead_until_a_cure_proves_it(run):
    source = CROWDED.format(2800).replace("empty", "multiply")
    (finding,) = run(source).report["findings"]
    assert finding["culprit"] is None
    assert any("explain device-memory" in line for line in finding["evidence"])
    assert cures(run(source, "--verify").finding("device-memory:hoarder"))


@pytest.mark.parametrize(
    "variables", [{}, {"GPU_IN_CONTAINER": 1}, {"GPU_IN_WSL": 1}], ids=["host", "container", "WSL"]
)
def test_one_library_reserves_the_card_and_another_runs_out(run, variables):
    result = run(CROWDED.format(2800), "--verify", **variables)
    finding = result.finding("device-memory:hoarder")
    assert (result.errors, finding["victims"], finding["location"]["line"]) == (
        [finding["id"]],
        ["tensors"],
        2,
    )
    assert cures(finding)[0]["env"] == {"HOARD_PREALLOCATE": "false"}
    assert any("An estimate" in line for line in finding["evidence"]) == bool(variables)


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--verify"]])
@pytest.mark.parametrize(
    "source", [CROWDED.format(9000), "import tensors\ntensors.empty(6000)\ntensors.empty(3000)"]
)
def test_a_program_that_asks_for_too_much_accuses_nobody(run, source, options):
    result = run(source, *options)
    assert result.code != 0
    assert [finding["culprit"] for finding in result.report["findings"]] == [None]


@pytest.mark.slow
@pytest.mark.parametrize("line", ["tensors.is_available()", "tensors.empty(1)"])
def test_cuda_started_before_a_fork(run, line):
    finding = run(FORKED.format(line), "--verify").finding("fork:tensors")
    assert (finding["severity"], finding["location"]["line"]) == ("error", 8)
    assert "started CUDA" in finding["title"] and "spawn" in cures(finding)[0]["code"]


def test_cuda_started_only_in_the_children_is_healthy(run):
    result = run(FORKED.format("pass"))
    assert (result.code, faults(result)) == (0, [])


@pytest.mark.slow
@pytest.mark.timed
def test_a_read_that_spins_for_the_gpu_is_deferred_work(run):
    result = run(
        """
        import tensors
        tensors.empty(1)
        for _ in range(30):
            scores = tensors.launch(40_000)
            best = scores.item()
    """,
        TRACE_ONLY,
    )
    finding = result.finding("deferred-work:tensors")
    assert (finding["location"]["line"], faults(result)) == (5, [])
    assert "program.py:4 queued" in finding["title"]


@pytest.mark.timed
def test_a_search_for_each_new_shape_is_warm_up(run):
    result = run(
        """
        import tensors
        tensors.empty(1)
        for side in (320, 352, 384):
            for _ in range(12):
                image = tensors.Tensor(side, side)
                tensors.convolve(image)
    """,
        TRACE_ONLY,
    )
    assert "each new shape" in result.finding("warm-up:tensors")["title"]
    assert "deferred-work" not in mechanisms(result)


@pytest.mark.slow
@pytest.mark.timed
def test_tiny_launches_are_small_calls(run):
    result = run(
        "import tensors\ntensors.empty(1)\nfor _ in range(15000):\n    tensors.compute(65)\n",
        TRACE_ONLY,
    )
    assert "quicker on the CPU" in result.finding("small-calls:tensors")["advice"][-1]


@pytest.mark.slow
@pytest.mark.timed
@pytest.mark.parametrize(
    ("us", "spins"), [(5_000_000, False), (0, True)], ids=["GPU at work", "GPU idle"]
)
def test_a_thread_that_spins_for_the_gpu_is_no_fault(run, programs, two_cpus, us, spins):
    compile_library("stranger.c", programs.folder / "libstranger.so")
    result = run(
        f"""
        import ctypes, tensors
        stranger = ctypes.CDLL({str(programs.folder / "libstranger.so")!r})
        tensors.empty(1)
        tensors.launch({us})
        tensors.native.start_polling()
        for _ in range(300):
            stranger.work()
    """,
        prefix=two_cpus,
    )
    assert ("spin" in mechanisms(result)) == spins


@pytest.mark.slow
@pytest.mark.parametrize("variables", [{}, {"GPU_IS_SPLIT": 1}, {"GPU_MISMATCH": 1}])
def test_a_long_wait_for_the_gpu_is_no_hang(run, variables):
    source = "import tensors\ntensors.empty(1)\ntensors.compute(4_000_000)\n"
    result = run(source, "--hang-after", "1", **variables)
    assert (result.report["program"]["exit_code"], faults(result)) == (0, [])

"""Programs on which a cure is easily verified wrongly, or missed, with the real libraries."""

import time

import pytest
from fixtures.scans import in_doubt, verified
from support import ROOT, CouldNotTell, environment

pytestmark = pytest.mark.timed


def fixes(result):
    return [fix for finding in result.report["findings"] for fix in finding["fixes"]]


def cured(result, id):
    finding = result.finding(id)
    if in_doubt(finding["fixes"][0]):
        raise CouldNotTell(finding["fixes"][0]["result"])
    assert verified(finding), finding["fixes"]
    return verified(finding)[0]


@pytest.mark.mechanism
def test_the_founding_program_is_cured_by_the_first_candidate(programs, two_cpus):
    result = programs.run("--verify", ROOT / "docs" / "examples" / "video.py", prefix=two_cpus)
    assert cured(result, "affinity:tvm")["env"] == {"TVM_BIND_THREADS": "0"}
    gain = result.report["cure"]["gain"]
    assert gain["after"]["seconds"] <= gain["before"]["seconds"]
    assert len({str(trial.get("interventions")) for trial in result.runs}) == 2


def test_no_cure_of_a_pool_of_workers_slows_the_large_product_after_it(programs, two_cpus):
    source = """
        import multiprocessing, numpy
        def invert(seed):
            matrix = numpy.random.default_rng(seed).random((200, 200))
            for _ in range(25):
                numpy.linalg.inv(matrix)
        with multiprocessing.Pool(2) as pool:
            pool.map(invert, [1, 2])
        large = numpy.ones((4500, 4500))
        large @ large
    """
    result = programs.run("--verify", "--budget", "60", programs.write(source), prefix=two_cpus)
    gain = (result.report["cure"] or {}).get("gain")
    assert not gain or gain["after"]["seconds"] <= gain["before"]["seconds"]
    assert result.report["program"]["exit_code"] == 0 and len(result.runs) > 3


def test_a_wrong_test_is_not_cured_by_skipping_it(programs):
    source = """
        import pytest
        def test_blur():
            cv2 = pytest.importorskip("cv2")
            assert len(cv2.getGaussianKernel(5, 1)) == 6
    """
    script = programs.write(source, "test_blur.py")
    result = programs.run("--verify", "pytest", "-q", script, python="apps")
    assert (result.code, result.errors, fixes(result)) == (3, [], [])


def test_spawning_does_not_cure_a_program_with_no_main_guard(programs, two_cpus):
    source = """
        import multiprocessing, torch
        square = torch.rand(512, 512)
        square @ square
        def save():
            torch.save(square @ square, "product.pt")
        child = multiprocessing.Process(target=save)
        child.start(), child.join()
    """
    script = programs.write(source)
    result = programs.run("--verify", "--hang-after", "2", script, python="ml", prefix=two_cpus)
    assert "spawn" not in (cured(result, "fork:torch")["code"] or "")


def test_what_one_run_caches_does_not_hide_the_pin_from_the_next(programs, two_cpus):
    source = """
        import os, cv2, numpy, tvm
        tvm.runtime.num_threads()
        side = 8 if os.path.exists("converted") else 1440
        frame = numpy.zeros((side, side, 3), "uint8")
        for _ in range(300):
            cv2.cvtColor(frame, cv2.COLOR_BGR2HSV)
        os.mkdir("converted")
    """
    result = programs.run("--verify", programs.write(source), python="apps", prefix=two_cpus)
    assert result.errors == ["affinity:tvm"] and cured(result, "affinity:tvm")


def test_the_budget_ends_the_trials_of_an_endless_loop(programs, two_cpus):
    source = """
        import cv2, numpy
        matrix, frame = numpy.ones((600, 600)), numpy.zeros((1080, 1920, 3), "uint8")
        while True:
            matrix @ matrix
            cv2.cvtColor(frame, cv2.COLOR_BGR2HSV)
    """
    options = "--verify", "--duration", "1", "--budget", "5"
    began = time.monotonic()
    result = programs.run(*options, programs.write(source), prefix=two_cpus)
    assert result.report["seconds"] < 8 and time.monotonic() - began < 20


def test_a_crash_at_exit_that_comes_now_and_then_is_reported_if_any_run_has_it(programs):
    source = """
        import io, pyarrow, pyarrow.parquet
        columns = {f"column{number}": list(range(1000)) for number in range(8)}
        file = io.BytesIO()
        pyarrow.parquet.write_table(pyarrow.table(columns), file)
        file.seek(0)
        table = pyarrow.parquet.read_table(file)
    """
    result = programs.run("--verify", "--budget", "40", programs.write(source), python="parquet")
    crashed = [trial for trial in result.runs if trial.get("failure")]
    reported = [finding for finding in result.report["findings"] if finding["fails"]]
    assert bool(crashed) == bool(reported)
    assert not crashed or result.code != 0


def test_binding_by_pytorchs_openmp_slows_openvino_and_is_one_finding(programs, two_cpus):
    source = """
        import torch, numpy, openvino
        from openvino import opset13
        layer = image = opset13.parameter([1, 48, 128, 128], numpy.float32)
        for _ in range(4):
            kernel = numpy.full((48, 48, 3, 3), 0.01, numpy.float32)
            layer = opset13.convolution(layer, kernel, *[[1, 1]] * 4)
        model = openvino.Model([layer], [image])
        network = openvino.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": 2})
        batch = torch.ones(1, 48, 128, 128).numpy()
        for _ in range(80):
            network(batch)
    """
    (packages,) = environment("openvino").glob("lib/*/site-packages")
    env = {"PYTHONPATH": packages, "OMP_PROC_BIND": "close"}
    result = programs.run("--verify", programs.write(source), python="ml", env=env, prefix=two_cpus)
    assert cured(result, "affinity:torch")["env"] == {"OMP_PROC_BIND": "false"}
    findings = result.report["findings"]
    assert [one["id"] for one in findings if one["severity"] != "note"] == ["affinity:torch"]

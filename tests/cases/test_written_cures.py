"""A cure that `--fixes` writes leaves working programs working."""

import subprocess

import pytest
from fixtures.scans import scan
from support import environment

from interferencedoctor.inventory.catalog import built_in

FORKS = """
    import prelude, multiprocessing
    import numpy
    from sklearn.cluster import KMeans

    def fit(_=None):
        KMeans(4, n_init=1).fit(numpy.random.rand(5000, 8))
"""
STARTS = {
    "no guard, and a lambda": "child = multiprocessing.Process(target=lambda: fit()); "
    "child.start(); child.join()",
    "fork by name": 'multiprocessing.get_context("fork").Pool(1).map(fit, [1])',
    "its own method": 'if __name__ == "__main__": multiprocessing.set_start_method("spawn")',
}


def test_the_cure_for_fork(programs, two_cpus):
    demo = environment("demo")
    assert scan(
        "sklearn",
        "--thorough",
        "--fixes",
        "prelude.py",
        python=demo,
        cwd=programs.folder,
        prefix=two_cpus,
    ).finding("fork:sklearn")
    for start in STARTS.values():
        program = programs.write(f"{FORKS}\n    fit()\n    {start}\n")
        assert subprocess.run([demo / "bin" / "python", program], timeout=60).returncode == 0


@pytest.mark.parametrize("number", [0, 2])
def test_the_cures_for_onnx_runtime_take_keywords(number):
    probe = built_in()["onnxruntime"]
    call = probe.examples["matmul"].replace("Session(model", "Session(path_or_bytes=model")
    code = "\n".join([probe.remedies[number].code.replace("{n}", "1"), "import onnxruntime", call])
    assert subprocess.run([environment("ml") / "bin" / "python", "-c", code]).returncode == 0

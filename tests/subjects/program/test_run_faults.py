"""Known faults as ordinary scripts: found at their line, cured, and absent from healthy twins."""

import pytest
from fixtures import cgroups
from fixtures.scans import status, verified
from support import doctor, environment, missing

pytestmark = [pytest.mark.timed, pytest.mark.slow]


def statuses(finding):
    return {
        " ".join(f"{name}={value}" for name, value in fix["env"].items()): fix["status"]
        for fix in finding["fixes"]
    }


def test_tvm_pins_opencv(programs):
    result = programs.run("--verify", programs.path("pinned.py"))
    finding = result.finding("affinity:tvm")
    assert (result.code, finding["severity"], finding["victims"]) == (1, "error", ["cv2"])
    assert finding["location"]["line"] == programs.line("pinned.py", "trigger")
    assert finding["measurements"][0]["location"]["line"] == programs.line("pinned.py", "victim")
    assert status(finding, TVM_BIND_THREADS="0") in ("verified", "partial")
    assert statuses(finding)["TVM_NUM_THREADS=1"] != "verified"
    assert verified(finding)
    assert finding["slowdown"]["low"] > 1
    assert result.report["cure"]["cures"] == ["affinity:tvm"]


def test_a_pin_after_opencv_has_its_threads_is_a_note(programs):
    result = programs.run(programs.path("pinned.py"), "warm")
    assert (result.code, result.finding("affinity:tvm")["severity"]) == (0, "note")


def test_a_pin_before_work_that_uses_one_thread_is_a_note(programs):
    script = programs.write("""
        import numpy, tvm
        tvm.runtime.num_threads()
        for _ in range(40):
            numpy.sort(numpy.random.rand(500000))
    """)
    result = programs.run(script)
    assert (result.code, result.finding("affinity:tvm")["severity"]) == (0, "note")


def test_openblas_spins_between_calls(programs, two_cpus):
    result = programs.run("--verify", programs.path("alternating.py"), prefix=two_cpus)
    finding = result.finding("spin:numpy")
    assert (result.errors, finding["victims"]) == (["spin:numpy"], ["cv2"])
    assert finding["location"]["line"] == programs.line("alternating.py", "trigger")
    assert verified(finding)
    assert statuses(finding)["OMP_WAIT_POLICY=PASSIVE"] != "verified"


def test_one_product_is_no_spin(programs, two_cpus):
    result = programs.run(programs.path("alternating.py"), "once", prefix=two_cpus)
    assert (result.code, result.errors) == (0, [])


def test_a_child_hangs_after_fork(programs):
    result = programs.run("--verify", "--hang-after", "1", programs.path("forked.py"))
    finding = result.finding("fork:sklearn")
    assert finding["location"]["line"] == programs.line("forked.py", "trigger")
    assert any("libgomp" in frame for frame in finding["stack"])
    assert any(
        f"forked.py:{programs.line('forked.py', 'stuck')}" in line for line in finding["evidence"]
    )
    assert verified(finding)


def test_a_spawned_child_is_healthy(programs):
    result = programs.run("--hang-after", "1", programs.path("forked.py"), "spawn")
    assert (result.code, result.errors) == (0, [])
    assert programs.line("forked.py", "stuck") in [
        line["location"]["line"] for line in result.report["lines"]
    ]


def test_a_quota_throttles_a_pool(programs, two_cpus):
    if not cgroups.available():
        missing("a writable CPU cgroup")
    with cgroups.cpu_quota(1.0) as quota:
        result = programs.run("--verify", programs.path("throttled.py"), prefix=[*quota, *two_cpus])
        healthy = programs.run(
            programs.path("throttled.py"), prefix=quota, env={"OPENBLAS_NUM_THREADS": 1}
        )
    finding = result.finding("quota:numpy")
    assert finding["location"]["line"] == programs.line("throttled.py", "trigger")
    assert verified(finding)
    assert (healthy.code, healthy.errors) == (0, [])


def test_workers_outnumber_the_cpus(programs, two_cpus):
    result = programs.run("--verify", programs.path("workers.py"), prefix=two_cpus)
    finding = result.finding("oversubscription:numpy")
    assert finding["location"]["line"] == programs.line("workers.py", "trigger")
    assert verified(finding) and finding["severity"] == "error"


def test_workers_within_budget_are_healthy(programs, two_cpus):
    result = programs.run(
        programs.path("workers.py"), prefix=two_cpus, env={"OPENBLAS_NUM_THREADS": 1}
    )
    assert (result.code, result.errors) == (0, [])


def test_run_and_attach_blame_the_pool_that_holds_the_time(programs, start, two_cpus):
    ran = programs.run(programs.path("batch.py"), 120, prefix=two_cpus)
    process = start(
        *two_cpus, environment("demo") / "bin" / "python", programs.path("batch.py"), 4000
    )
    attached = doctor("attach", "--format", "json", "--duration", "1.5", process.pid)
    assert ran.errors == attached.errors == ["oversubscription:numpy"]
    calls = [line for line in ran.report["lines"] if line["native"] and not line["is_import"]]
    assert max(calls, key=lambda line: line["total_ms"])["location"]["line"] == programs.line(
        "batch.py", "costliest"
    )


IN_FUNCTIONS = """
    import cv2, numpy, torch, tvm
    import helper
    def main():
        frame = numpy.full((1080, 1920, 3), 77, "uint8")
        weights = numpy.ones((384, 384), "float32")
        {before}
        for _ in range(200):
            {between}
            cv2.cvtColor(frame, cv2.COLOR_BGR2HSV)
    main()
"""


@pytest.mark.parametrize(
    ("before", "between", "id", "line"),
    [
        ("tvm.runtime.num_threads()", "pass", "affinity:tvm", 6),
        ("pass", "weights @ weights", "spin:numpy", 8),
        ("helper.limit_opencv()", "pass", "thread-count:helper", 2),
        (
            "helper.limit_torch()",
            "torch.mm(torch.ones(400, 400), torch.ones(400, 400))",
            "thread-count:helper",
            6,
        ),
    ],
)
def test_samples_alone_name_the_library(programs, two_cpus, before, between, id, line):
    limits = {"opencv": "cv2.setNumThreads", "torch": "torch.set_num_threads"}
    functions = [f"def limit_{name}():\n    {setter}(1)" for name, setter in limits.items()]
    programs.write("\n".join(["import cv2, torch", *functions]), "site-packages/helper.py")
    script = programs.write(IN_FUNCTIONS.format(before=before, between=between))
    result = programs.run(
        script, python="ml", env={"PYTHONPATH": programs.folder / "site-packages"}, prefix=two_cpus
    )
    assert (result.errors, result.finding(id)["location"]["line"]) == ([id], line)

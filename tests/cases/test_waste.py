"""Slowdowns inside a native call, and wasted CPU and memory. A stopwatch checks each cure."""

import json
import shutil
import subprocess
import sys
import textwrap

import pytest
from fixtures import stopwatch
from fixtures.build import compile_library
from fixtures.scans import in_doubt, verified
from support import ROOT, CouldNotTell, doctor, environment, missing

pytestmark = pytest.mark.timed

SESSION = """
    import numpy, onnxruntime
    MODEL = bytes.fromhex(  # x @ x
        "08073a2c0a110a01780a017812017922064d61744d756c1201675a090a017812040a02080162090a0179"
        "12040a0208014202100d")
    session = onnxruntime.InferenceSession(MODEL, providers=["CPUExecutionProvider"])
"""
PRODUCTS = """
    import numpy
    queries, keys = numpy.ones((2, {size}, {size}), "float32")
    for _ in range({times}):
        queries @ keys
"""


@pytest.fixture
def cure(programs, two_cpus):
    """Runs `run --verify`, and returns the one fault, its cure, and the stopwatch's gain by it."""

    def cure(source, id, python="demo", env=None, edit=None):
        script = programs.write(source)
        options = {"python": python, "env": env, "prefix": two_cpus}
        result = programs.run("--verify", "--no-redact", script, **options)
        finding = result.finding(id)
        if in_doubt(finding["fixes"][0]):
            raise CouldNotTell(finding["fixes"][0]["result"])
        faults = [one["id"] for one in result.report["findings"] if one["severity"] != "note"]
        assert faults == [id] and verified(finding), result.report["findings"]
        assert result.report["cure"]["status"] == "verified"
        saved = programs.write(result.out, "report.json")
        published = programs.write(doctor("report", "--format", "json", saved).out, "public.json")
        assert "judged again" not in doctor("report", published).err
        fix = verified(finding)[0]
        edited = edit and script.read_text().replace(*edit)
        return finding, fix, stopwatch.gain(script, fix, edited=edited, **options)

    return cure


def test_temporaries_cause_a_storm_of_page_faults(cure):
    source = """
        import numpy
        def brighten(frame):
            levels = frame.astype("float32")
            shifted = levels - 100
            scaled = shifted / 50
            squared = scaled * scaled
            return float((scaled + squared).max())
        frame = numpy.ones((240, 320, 3), "uint8")
        for _ in range(500):
            brighten(frame)
    """
    finding, fix, gain = cure(source, "allocator:glibc")
    assert "page faults" in finding["evidence"][0] and "MALLOC_TRIM_THRESHOLD_" in fix["env"]
    assert finding["severity"] == "error" and gain.seconds > 2


@pytest.mark.mechanism
def test_a_blas_kernel_is_older_than_the_cpu(cure):
    source, env = PRODUCTS.format(size=900, times=30), {"OPENBLAS_CORETYPE": "Prescott"}
    finding, fix, gain = cure(source, "slow-backend:numpy", env=env)
    assert "sgemm_kernel_PRESCOTT" in finding["evidence"][0] and finding["location"]["line"] == 4
    assert fix["env"] == {"OPENBLAS_CORETYPE": None} and gain.seconds > 1.5


def test_the_reference_blas(cure):
    source = PRODUCTS.format(size=900, times=12)
    finding, fix, gain = cure(source, "slow-backend:numpy", "reference-blas")
    assert "reference BLAS" in finding["title"] and "libopenblas" in fix["env"]["LD_PRELOAD"]
    assert any("conda install" in (one["command"] or "") for one in finding["fixes"])
    assert gain.seconds > 2


def test_a_variable_switches_the_native_backend_off(cure):
    source = """
        from google.protobuf.struct_pb2 import ListValue
        readings = ListValue()
        readings.extend(range(150))
        wire = readings.SerializeToString()
        for _ in range(900):
            ListValue.FromString(wire)
    """
    name = "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION"
    finding, fix, gain = cure(source, f"slow-backend:{name}", "messages", {name: "python"})
    assert "protobuf" in finding["title"] and fix["env"] == {name: None} and gain.seconds > 4


def test_a_pool_burns_a_cpu_between_paced_calls(cure):
    source = """
    import time
    chunk, began = numpy.ones((256, 256), "float32"), time.monotonic()
    for tick in range(50):
        session.run(None, {"x": chunk})
        time.sleep(max(0, began + 0.03 * tick - time.monotonic()))
    """
    options = """options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.intra_op.allow_spinning", "0")
session = onnxruntime.InferenceSession(MODEL, options"""
    edit = "session = onnxruntime.InferenceSession(MODEL", options
    finding, fix, gain = cure(SESSION + source, "spin:onnxruntime", "ml", edit=edit)
    assert (finding["wastes"], finding["victims"]) == ("cpu", [])
    assert "allow_spinning" in fix["note"]
    assert gain.cpu > 2 and gain.seconds > 0.85


def test_two_pools_spin_inside_one_call(cure):
    source = """
        import faiss, numpy
        vectors = numpy.random.default_rng(0).random((20000, 128), "float32")
        index = faiss.IndexFlatL2(128)
        index.add(vectors)
        for _ in range(60):
            index.search(vectors[:20], 5)
    """
    finding, fix, gain = cure(source, "spin:numpy", "neighbours")
    assert "inside one call" in finding["title"] and finding["location"]["line"] == 6
    assert all(name.startswith("OPENBLAS_") for name in fix["env"]) and gain.seconds > 1.5


def test_a_forked_child_has_lost_the_sessions_threads(cure):
    source = """
    import multiprocessing
    def serve():
        batch = numpy.ones((1000, 1000), "float32")
        for _ in range(70):
            session.run(None, {"x": batch})
    worker = multiprocessing.Process(target=serve)
    worker.start()
    worker.join()
    """
    in_child = "def serve():\n    session = onnxruntime.InferenceSession(MODEL)"
    finding, fix, gain = cure(
        SESSION + source, "fork:onnxruntime", "ml", edit=("def serve():", in_child)
    )
    assert finding["location"]["line"] == 5 and "in each child" in fix["note"]
    assert gain.seconds > 1.2


def test_libomp_pins_each_forked_child(cure):
    source = """
        import multiprocessing, numpy
        def walk(seed):
            steps = numpy.ones((200, 200))
            steps @ steps
            return sum(map(hash, range(30_000_000)))
        with multiprocessing.Pool(2) as pool:
            pool.map(walk, range(2))
    """
    _, fix, gain = cure(source, "affinity:numpy", "simulations")
    assert fix["env"] == {"KMP_AFFINITY": "disabled"} and gain.seconds > 1.2


SLOPES = """
    import numpy, polars
    table = polars.DataFrame(numpy.random.default_rng(0).random((1000, 1500)))
    def smooth(column):
        levels = column.to_numpy()
        for _ in range(150):
            levels = levels * 0.5 + 0.25
        return polars.Series([levels.sum()])
    table.select(polars.all().map(smooth))
"""


@pytest.mark.mechanism
def test_one_run_shows_that_polars_threads_queue_for_the_gil(programs, two_cpus):
    result = programs.run(programs.write(SLOPES), python="slopes", prefix=two_cpus)
    finding = result.finding("gil:polars")
    assert "hold the GIL in turns" in finding["evidence"][-1] and result.errors == []
    assert finding["fixes"][0]["env"] == {"POLARS_MAX_THREADS": "1"}


def test_one_thread_cures_polars_queue_for_the_gil(cure):
    _, fix, gain = cure(SLOPES, "gil:polars", "slopes")
    assert fix["env"] == {"POLARS_MAX_THREADS": "1"} and gain.seconds > 1.1


def test_a_native_thread_waits_behind_the_main_thread_for_the_gil(programs, cure):
    compile_library("busy.c", programs.folder / "libbusy.so")
    source = f"""
        import ctypes
        busy, calls = ctypes.CDLL({str(programs.folder / "libbusy.so")!r}), []
        callback = ctypes.CFUNCTYPE(None)(lambda: calls.append(1))
        busy.start_calling(callback, 250)
        while len(calls) < 250:
            sum(range(50))
    """
    finding, fix, gain = cure(source, "gil:libbusy")
    assert "own Python threads hold the GIL" in finding["evidence"][-1]
    assert "setswitchinterval" in fix["code"] and gain.seconds > 2


def test_a_module_of_the_users_limits_the_threads(programs, cure):
    programs.write('import os\nos.environ["OMP_NUM_THREADS"] = "1"', "settings.py")
    source = """
        import settings
        import torch
        weights = torch.ones(1000, 1000)
        for _ in range(120):
            weights @ weights
    """
    edit = "import settings", ""
    finding, _, gain = cure(source, "thread-count:OMP_NUM_THREADS", "ml", edit=edit)
    assert (finding["severity"], finding["location"]) == (
        "warning",
        {"file": "settings.py", "line": 2},
    )
    assert finding["slowdown"]["low"] > 1 and gain.seconds > 1.1


def test_a_hard_cap_holds_openmp_to_one_thread(cure):
    source = """
        import numpy, sklearn.cluster
        points = numpy.random.default_rng(0).random((60000, 40))
        for _ in range(6):
            sklearn.cluster.KMeans(60, init=points[:60], max_iter=30, tol=0).fit(points)
    """
    _, fix, gain = cure(source, "thread-count:OMP_THREAD_LIMIT", env={"OMP_THREAD_LIMIT": "1"})
    assert fix["env"] == {"OMP_THREAD_LIMIT": None} and gain.seconds > 1.1


def test_an_argument_asks_for_more_threads_than_there_are_cpus(cure):
    source = """
        import torch
        torch.set_num_threads(24)
        layers = torch.nn.Sequential(*[torch.nn.Linear(256, 256) for _ in range(8)])
        batch = torch.ones(64, 256)
        for _ in range(400):
            layers(batch)
    """
    finding, fix, gain = cure(source, "oversubscription:torch", "ml", edit=("(24)", "(2)"))
    assert finding["location"]["line"] == 2 and "from 24 to 2" in fix["note"]
    assert gain.seconds > 1.1


def test_the_arenas_of_threads_hold_the_memory(cure):
    source = """
        import threading, time, numpy
        turn, finished, summaries = threading.Lock(), threading.Barrier(8), []
        def handle():
            with turn:
                tiles = [numpy.ones((50, 50)) for _ in range(2500)]
                summaries.append(sum(tiles))
                del tiles
            finished.wait()
            time.sleep(0.3)
        for _ in range(8):
            threading.Thread(target=handle).start()
    """
    finding, fix, gain = cure(source, "allocator:arenas")
    assert finding["severity"] == "warning" and fix["env"] == {"MALLOC_ARENA_MAX": "1"}
    assert gain.memory_mb > 1.5 and gain.seconds > 0.85


TREES = """
    import random, subprocess
    random.seed(0)
    genes = [random.choices("ACGT", k=300)]
    for _ in range({genes}):
        genes.append([random.choices([base, *"ACGT"], [96, 1, 1, 1, 1])[0] for base in genes[-1]])
    with open("genes.fa", "w") as file:
        file.writelines(f">g{{number}}\\n{{''.join(gene)}}\\n" for number, gene in enumerate(genes))
    command = ["fasttreeMP", "-nt", "-quiet", "-out", "tree.txt", "genes.fa"]
    for job in [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]:
        assert job.wait() == 0
"""


@pytest.mark.parametrize(
    "mechanism, genes, env, cured",
    [
        ("oversubscription", 90, {}, {"OMP_NUM_THREADS": "1"}),
        (
            "affinity",
            130,
            {"OMP_NUM_THREADS": "1", "OMP_PROC_BIND": "true"},
            {"OMP_PROC_BIND": "false"},
        ),
    ],
)
def test_children_that_are_no_python(cure, mechanism, genes, env, cured):
    if not shutil.which("fasttreeMP"):
        missing("FastTree")
    _, fix, gain = cure(TREES.format(genes=genes), f"{mechanism}:fasttreeMP", env=env)
    assert fix["env"] == cured and gain.seconds > 1.3


SUBNORMALS = """
    import torch
    layer, batch = torch.nn.Linear(512, 512), torch.rand(256, 512)
    layer.weight.data *= 1e-38
    with torch.no_grad():
        for _ in range({times}):
            layer(batch)
"""


def test_subnormal_weights_are_blamed_only_where_the_cpu_pays_for_them(programs, cure):
    cost = programs.run(programs.write("")).report["host"]["subnormal_cost"]
    if cost >= 3:
        _, fix, gain = cure(SUBNORMALS.format(times=40), "denormals:torch", "ml")
        assert "changes tiny numbers" in fix["note"] and gain.seconds > 1.2
        return
    # Told that this CPU pays, the doctor sees them and tries the cure, which gains nothing.
    script = programs.write(SUBNORMALS.format(times=700))
    command = [sys.executable, ROOT / "tests" / "fixtures" / "pays_for_subnormals.py", "run"]
    command += ["--verify", "--budget", "30", "--python", environment("ml"), "--format", "json"]
    report = json.loads(subprocess.run([*command, script], capture_output=True).stdout)
    tried = [trial for trial in report["trials"] if trial.get("purpose") == "denormals:torch"]
    flushed = [trial for trial in tried if trial.get("interventions") and trial.get("watch")]
    assert report["watch"]["code"][0]["subnormal"] > 0.8
    assert flushed[0]["watch"]["code"][0].get("subnormal", 0) < 0.3
    assert all(finding["severity"] == "note" for finding in report["findings"])


TRAINING = """
    import os, numpy, torch
    whitening = numpy.eye(3000, dtype="float32")
    network = torch.nn.Sequential(
        torch.nn.Unflatten(1, (3, 40, 25)), torch.nn.Conv2d(3, 48, 3), torch.nn.BatchNorm2d(48),
        torch.nn.ReLU(), torch.nn.MaxPool2d(2), torch.nn.Conv2d(48, 48, 3),
        torch.nn.BatchNorm2d(48))
    optimiser = torch.optim.SGD(network.parameters(), 1e-4)
    for step in range(10**6):
        batch = numpy.random.rand(16, 3000).astype("float32") @ whitening
        network(torch.from_numpy(batch)).square().mean().backward()
        optimiser.step()
        if step % 20 == 0:
            torch.save(network.state_dict(), "weights.pt")
"""


@pytest.mark.parametrize("command", [["run", "--verify"], ["tune"]], ids=["run", "tune"])
def test_a_job_of_hours_is_cured_by_a_few_seconds_of_its_loop(programs, two_cpus, command):
    script, weights = programs.write(TRAINING), programs.write("earlier", "weights.pt")
    options = ["--python", environment("ml"), "--format", "json", script]
    report = doctor(*command, *options, cwd=programs.folder, prefix=two_cpus).report
    if report["findings"][0]["fixes"][0]["status"] == "inconclusive":
        raise CouldNotTell(report["skipped"])
    gain = report["cure"]["gain"]
    assert (report["cure"]["status"], gain["metric"]) == ("verified", "loop")
    assert gain["after"]["pace"]["seconds"] < gain["before"]["pace"]["seconds"] / 1.1
    assert report["watch"]["stopped"] == "loop" and weights.read_text() == "earlier"
    assert script.read_text() == textwrap.dedent(TRAINING).lstrip("\n")

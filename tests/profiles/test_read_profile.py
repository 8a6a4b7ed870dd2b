"""What `read-profile` makes of each format. Figures of RKNN, mvNC, TVM and CUDA are made up."""

import itertools
import json
import subprocess
from pathlib import Path

import pytest
from support import ROOT, doctor, environment

from interferencedoctor.profiles.read import MOST_ROWS, read_profile
from interferencedoctor.rules.report import diagnose

SAMPLES = Path(__file__).with_name("tables")


@pytest.fixture
def judge(tmp_path):
    def judge(text, wall=None):
        (tmp_path / "profile").write_text(text)
        return diagnose(read_profile(tmp_path / "profile", wall))

    return judge


def sample(name):
    return (SAMPLES / name).read_text()


def ids(report):
    return [finding.id for finding in report.findings]


def trace(*events):
    keys = ("name", "ts", "dur", "tid")
    return json.dumps(
        {
            "traceEvents": [
                {"ph": "X", "cat": "cpu_op", **dict(zip(keys, event))} for event in events
            ]
        }
    )


@pytest.mark.parametrize(
    ("name", "format", "rows", "ms"),
    [
        ("rknn_toolkit1.txt", "RKNN", 6, 48),
        ("rknn_simulator.txt", "RKNN", 4, 0.9),
        ("rknn_toolkit2.txt", "RKNN", 5, 6),
        ("rknn_eval_perf.csv", "RKNN", 3, 2.5),
        ("mvnc.txt", "mvNCProfile", 10, 500),
        ("tvm.txt", "TVM profiler", 3, 16),
        ("tvm.csv", "TVM profiler", 3, 16),
        ("tvm_debug.txt", "TVM profiler", 2, 3),
        ("torch_cuda_table.txt", "PyTorch table", 9, 41),
        ("line_profiler.txt", "line_profiler", 13, 187.925),
        ("torch_table.txt", "PyTorch table", 12, 51.268),
        ("torch.json", "PyTorch trace", 12, 38.953),
        ("onnxruntime.json", "ONNX Runtime trace", 3, 126.873),
    ],
)
def test_every_format_is_recognised_and_read_whole(judge, name, format, rows, ms):
    profile = judge(sample(name)).profile
    assert (profile.format, profile.row_count, profile.unread) == (format, rows, [])
    assert profile.total_ms == pytest.approx(ms, rel=1e-4)


def test_time_in_no_row_and_a_missing_layer():
    result = doctor(
        "read-profile", SAMPLES / "rknn_toolkit1.txt", "--wall", "160ms", "--format", "json"
    )
    finding = result.finding("unaccounted-time:profile")
    assert (result.code, result.report["verdict"], finding["severity"]) == (0, "clear", "note")
    assert finding["title"].startswith("70%") and "Layer 5 is missing" in finding["evidence"]


def test_a_table_that_matches_the_clock_raises_nothing(judge):
    assert ids(judge(sample("rknn_simulator.txt"), "0.001 s")) == []


def test_rows_beyond_the_clock_are_pointed_out(judge):
    assert (
        "more than the 0.50 ms" in judge(sample("rknn_simulator.txt"), "500us").skipped[-1].reason
    )


def test_a_total_alone_needs_the_clock(judge):
    text = "Total Time(us): 8000\nFPS: 125.00\n"
    assert judge(text).exit_code() == 3
    assert judge(text, "20ms").findings[0].title.startswith("60%")


def test_wrapped_names_are_joined(judge):
    assert (
        judge(sample("rknn_toolkit1.txt")).profile.rows[1].name.endswith("pointwise_conv/Relu6_2_2")
    )


def test_hot_spots_come_costliest_first_and_heavy_work_is_none():
    result = doctor("read-profile", SAMPLES / "mvnc.txt", "--format", "json")
    found = [finding["id"] for finding in result.report["findings"]]
    assert found == ["hot-spot:seg/Softmax", "hot-spot:seg/up/mul_3", "hot-spot:seg/up/mul_5"]


def test_a_time_that_touches_the_bandwidth(judge):
    assert judge(
        "0 a/conv 5.0 400.0 1.000\n1 a/Softmax 1.0 0.31386.800"
    ).profile.total_ms == pytest.approx(1387.8)


def test_a_table_printed_twice_is_two_runs(judge):
    report = judge(sample("rknn_simulator.txt") * 2, "3ms")
    assert (report.profile.runs, len(report.profile.rows)) == (2, 4)
    assert report.findings[0].title.startswith("70%")


def test_functions_are_compared_per_call(judge):
    report = judge(sample("line_profiler.txt"))
    assert [function.calls for function in report.profile.functions] == [1, 1225, 400]
    small = {
        finding.id: finding for finding in report.findings if finding.mechanism == "small-calls"
    }
    assert set(small) == {"small-calls:suppress_one_by_one", "small-calls:overlap"}
    comparison = (
        "Per call, suppress_one_by_one takes 436x as long as suppress_at_once; "
        "their totals suggest 1.1x"
    )
    assert comparison in small["small-calls:overlap"].evidence


def test_a_function_that_starts_with_a_loop(judge):
    text = "Timer unit: 1e-06 s\n2 404 40.0 0.1 1.0 for x in xs:\n3 400 3960.0 9.9 99.0 f(x)"
    assert judge(text).profile.functions[0].calls == 4


def test_nested_events_and_parallel_threads_count_once(judge):
    profile = judge(
        trace(("inner", 100, 600, 1), ("outer", 100, 1000, 1), ("beside", 600, 1000, 2))
    ).profile
    assert {row.name: row.ms for row in profile.rows} == {"inner": 0.6, "outer": 0.4, "beside": 1}
    assert profile.total_ms == 1.5


def test_begin_and_end_events(judge):
    events = [
        {"ph": "B", "name": "a", "ts": 0},
        {"ph": "E", "ts": 2000},
        {"ph": "B", "name": "cut", "ts": 2500},
    ]
    profile = judge(json.dumps(events)).profile
    assert (profile.total_ms, profile.unread_count) == (2, 1)


def test_the_clock_is_for_one_run_unless_it_matches_them_all(judge):
    text = sample("onnxruntime.json")
    assert "unaccounted-time:profile" in ids(judge(text, "85ms"))
    assert ids(judge(text, "45ms")) == ids(judge(text, "135ms")) == ["hot-spot:mm"]


def test_a_long_table_keeps_its_costliest_rows_and_judges_them_all(judge):
    rows = [f"{id} net/add_{id} 0.0 100.0 {'90.000' if id == 7 else '0.100'}" for id in range(3000)]
    report = judge("\n".join(rows))
    assert (report.profile.row_count, len(report.profile.rows)) == (3000, MOST_ROWS)
    assert ids(report) == ["hot-spot:net/add_7"]


@pytest.mark.slow
def test_profiles_fresh_from_the_real_tools(tmp_path):
    program = ROOT / "tests" / "programs" / "lookalikes" / "make_profiles.py"
    subprocess.run(
        [environment("ml") / "bin" / "python", program], cwd=tmp_path, check=True, timeout=300
    )
    for name, suffix in itertools.product(["torch", "torch_loop"], [".json.gz", "_table.txt"]):
        own = json.loads((tmp_path / f"{name}.self.json").read_text())
        profile = read_profile(tmp_path / f"{name}{suffix}", None).profile
        assert profile.total_ms == pytest.approx(sum(own.values()), rel=0.01)
        assert {row.name: row.ms for row in profile.rows} == pytest.approx(own, rel=0.01, abs=0.02)
    onnx = read_profile(tmp_path / "onnxruntime.json", None).profile
    assert (onnx.runs, [row.kind for row in onnx.rows]) == (3, ["MatMul", "Abs", "Neg"])
    lines = read_profile(tmp_path / "line_profiler.txt", None).profile
    assert (len(lines.functions), lines.unread) == (3, [])


def test_gpu_time_and_cpu_time_are_kept_apart(judge):
    """A constructed trace, laid out as PyTorch's."""
    events = [
        ("cpu_op", "aten::conv2d", 0, 1000, 1),
        ("cuda_runtime", "cudaLaunchKernel", 200, 100, 1),
        ("cpu_op", "aten::item", 1000, 39000, 1),
        ("cuda_runtime", "cudaStreamSynchronize", 1100, 38800, 1),
        ("kernel", "implicit_gemm", 400, 30000, 7),
        ("kernel", "relu", 30400, 5000, 7),
        ("kernel", "reduce", 35400, 4000, 7),
    ]
    keys = ("cat", "name", "ts", "dur", "tid")
    report = judge(json.dumps([{"ph": "X", **dict(zip(keys, event))} for event in events]), "40ms")
    assert (report.profile.gpu_ms, report.profile.cpu_ms) == pytest.approx((39, 1.2))
    assert set(ids(report)) == {"deferred-work:profile", "hot-spot:implicit_gemm"}
    assert any(
        "77% of the profiled time on the GPU" in finding.title for finding in report.findings
    )

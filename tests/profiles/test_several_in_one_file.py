"""Files that hold more than one table, total, thread or model. All figures are made up."""

import csv
import io
import json
import re
from pathlib import Path

import pytest

from interferencedoctor.profiles.read import read_profile
from interferencedoctor.report.render import render
from interferencedoctor.rules.report import diagnose

SAMPLES = Path(__file__).with_name("tables")
HEADER = "Layer ID Name Operator Time(us)\n"
LAYERS = (
    HEADER + "0 in_0 CONVOLUTION 11000\n1 mid_1 CONVOLUTION 10000\n2 out_2 CONVOLUTION 9000\n"
    "Total Time(us): 30000\n"
)


@pytest.fixture
def judge(tmp_path):
    def judge(text, wall=None):
        (tmp_path / "profile").write_text(text if isinstance(text, str) else json.dumps(text))
        return diagnose(read_profile(tmp_path / "profile", wall))

    return judge


def sample(name):
    return (SAMPLES / name).read_text()


def titles(report):
    return [finding.title for finding in report.findings]


def uses(report):
    return [(part.name, part.ms, part.use) for part in report.profile.parts]


def event(category, name, thread, start, us):
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": 1,
        "tid": thread,
        "ts": start,
        "dur": us,
    }


@pytest.mark.parametrize("wall", ["90ms", None])
@pytest.mark.parametrize("order", ["{total}\n{table}", "{table}\n{total}"])
def test_a_total_without_rows_is_a_clock_and_no_second_run(judge, order, wall):
    text = order.format(total="Total Time(us): 90000\nFPS: 11.11\n", table=LAYERS)
    report = judge(text + "\n1. https://example.org/a_b ... page=2\n", wall)
    assert (report.profile.total_ms, report.profile.unread) == (30, [])
    assert titles(report) == ["67% of the time is in no row"]


def test_layers_of_76_ms_in_a_frame_of_263(judge):
    text = f"Total Time(us): 263000\nFPS: 3.80\nWith perf_debug:\n{LAYERS.replace('9000', '55000')}"
    assert "71% of the time is in no row" in titles(judge(text.replace("30000", "76000"), "263ms"))


def test_the_table_of_zeros_from_the_build_is_no_run(judge):
    text = sample("rknn_toolkit2.txt")
    built = re.sub(r"(?m)(/\d+ +)\d+ ", r"\g<1>0 ", "\n".join(text.splitlines()[:8]))
    report = judge(re.sub(r"(?m)^", "D RKNN: [10:00:00.100] ", built) + "\n" + text, "6ms")
    assert (report.profile.runs, report.profile.total_ms) == (1, pytest.approx(6))
    assert not any("in no row" in title for title in titles(report))
    assert ("the table at line 2, in which all is zero", 0, "unused") in uses(report)


def test_a_row_without_a_name_is_named_by_its_operator(judge):
    assert (
        judge(sample("rknn_toolkit2.txt").replace("Conv:stem", "")).profile.rows[1].name
        == "ConvRelu"
    )


def test_two_models_are_not_averaged_nor_held_against_one_clock(judge):
    report = judge(HEADER + "0 tiny_0 POOLING 100\n1 tiny_1 POOLING 100\n" + LAYERS, "90ms")
    assert uses(report) == [
        ("the table at line 1", 0.2, "unexamined"),
        ("the table at line 4", 30, "counted"),
    ]
    assert (report.profile.total_ms, titles(report), report.exit_code()) == (30, [], 3)
    assert "not examined" in render(report, "markdown")


def test_runs_of_one_model_are_named(judge):
    report = judge(LAYERS + LAYERS.replace("9000", "19000").replace("30000", "40000"), "35ms")
    assert ([ms for _, ms, _ in uses(report)], report.profile.runs, titles(report)) == (
        [30, 40],
        2,
        [],
    )


def test_runs_in_two_threads_each_fill_the_clock(judge):
    runs = [event("Session", "model_run", thread, 0, 10000) for thread in (1, 2)]
    nodes = [
        event("Node", f"{name}_kernel_time", thread, at, 5000)
        for thread in (1, 2)
        for name, at in [("a", 0), ("b", 5000)]
    ]
    report = judge(runs + nodes, "10ms")
    assert (titles(report), uses(report)) == (
        [],
        [("thread 1", 10, "counted"), ("thread 2", 10, "counted")],
    )


def test_the_traces_of_two_sessions_do_not_overlap(judge):
    text = sample("onnxruntime.json")
    assert judge(text + text).profile.accounted_ms == pytest.approx(
        judge(text).profile.accounted_ms
    )
    assert judge(text + text.replace("mm_", "conv_")).profile.has_other_models


def test_a_thread_that_only_waits_holds_no_share(judge):
    spans = [("aten::mm", 0, 7000), ("aten::add", 7000, 2000), ("aten::sum", 9000, 1000)]
    work = [event("cpu_op", name, 1, at, us) for name, at, us in spans]
    report = judge([event("python_function", "queue.py(9): get", 2, 0, 10000), *work])
    assert titles(report) == ["aten::mm holds 70% of the profiled time"]
    assert ("thread 2, which ran no operator", 10, "unused") in uses(report)


def test_work_that_touches_the_bandwidth(judge):
    profile = judge(
        "0 data 0.0150000.5 0.004\n1 conv 90.0 800.0 6.000\n2 pool 1.0 500.0 1.000"
    ).profile
    assert (profile.row_count, profile.unread) == (3, [])


@pytest.mark.parametrize("name", ["rknn_eval_perf.csv", "tvm.csv"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_comma_semicolon_and_tab_files_read_alike(judge, name, delimiter, quoting):
    rows, saved = list(csv.reader(sample(name).splitlines())), io.StringIO()
    if delimiter == ";":
        rows = [
            [cell.replace(".", ",") if re.fullmatch(r"[\d.]+", cell) else cell for cell in row]
            for row in rows
        ]
    csv.writer(saved, delimiter=delimiter, quoting=quoting).writerows(rows)
    assert judge(saved.getvalue()).profile == judge(sample(name)).profile


def test_rknn_writes_its_csv_without_a_header(judge):
    assert judge(sample("rknn_eval_perf.csv").partition("\n")[2]).profile.total_ms == pytest.approx(
        2.5
    )


def test_a_kernel_counts_once_in_a_table_for_cuda(judge):
    report = judge(sample("torch_cuda_table.txt"), "41ms")
    assert (report.profile.gpu_ms, report.profile.cpu_ms) == (40, 2.5)
    assert "aten::cudnn_convolution holds 80% of the profiled time on the GPU" in titles(report)
    assert {finding.mechanism for finding in report.findings} == {"hot-spot", "deferred-work"}


def test_the_first_rows_of_a_table_are_not_taken_for_all_of_it(judge):
    report = judge(
        "aten::mm 30.00% 3.000ms 30.00% 3.000ms 1.000ms 3\n"
        "aten::add 10.00% 1.000ms 10.00% 1.000ms 1.000ms 1",
        "10ms",
    )
    assert (report.profile.total_ms, titles(report)) == (10, [])

"""Tables in the layouts that real profilers print and people post. All figures are made up."""

import json
import re

import pytest

from interferencedoctor.errors import UsageError
from interferencedoctor.profiles.read import read_profile
from interferencedoctor.report.render import render
from interferencedoctor.rules.report import diagnose

TORCH_COLUMNS = [
    "Name",
    "Self CPU %",
    "Self CPU",
    "CPU total %",
    "CPU total",
    "CPU time avg",
    "Self CUDA",
    "Self CUDA %",
    "CUDA total",
    "CUDA time avg",
    "# of Calls",
]
TOTAL = "Total Operator Elapsed Per Frame Time(us): 20000\n"
RANKING = """Operator Time Consuming Ranking Table
OpType CallNumber CPUTime(us) GPUTime(us) NPUTime(us) TotalTime(us) TimeRatio(%)
ConvRelu 30 0 0 15000 15000 75.00%
Concat 6 0 0 3000 3000 15.00%
Reshape 2 2000 0 0 2000 10.00%
"""
LAYER_HEADER = (
    "ID OpType DataType Target InputShape OutputShape Cycles(DDR/NPU/Total) Time(us) "
    "MacUsage(%) RW(KB) FullName\n"
)


@pytest.fixture
def judge(tmp_path):
    def judge(text):
        (tmp_path / "profile").write_text(text, encoding="utf-8")
        return diagnose(read_profile(tmp_path / "profile", None))

    return judge


def titles(report):
    return [finding.title for finding in report.findings]


def shares(report, side="cpu"):
    whole = report.profile.whole_ms(side)
    return {
        row.name: round(100 * row.ms / whole) for row in report.profile.rows if row.side == side
    }


def torch_table(rows, cpu_ms, gpu_ms, columns=TORCH_COLUMNS, total="Self {} time total: {:.3f}ms"):
    """Each row is a name with its self times on the CPU and the GPU."""
    lines = ["   ".join(columns)]
    for name, cpu, gpu in rows:
        on_cpu = [f"{cpu / cpu_ms:.2%}", f"{cpu:.3f}ms"]
        on_gpu = [f"{gpu:.3f}ms", f"{gpu / gpu_ms:.2%}"]
        cells = [name, *on_cpu, *on_cpu, on_cpu[1], *on_gpu, on_gpu[0], on_gpu[0], "1"]
        lines.append("   ".join(dict(zip(TORCH_COLUMNS, cells))[column] for column in columns))
    return "\n".join([*lines, total.format("CPU", cpu_ms), total.format("CUDA", gpu_ms)])


def layers(*ids):
    return "".join(f"{id} Conv INT8 NPU (1,8) (1,8) 9/9/9 400 1.5 12 Conv:c{id}\n" for id in ids)


@pytest.mark.parametrize(
    ("name", "side"),
    [
        ("Activity Buffer Request", "overhead"),
        ("Lazy Function Loading", "overhead"),
        ("Runtime Triggered Module Loading", "overhead"),
        ("Unrecognized", "overhead"),
        ("Command Buffer Full", "wait"),
    ],
)
def test_overhead_and_waits_are_not_the_users_work(judge, name, side):
    rows = [(name, 90, 200), ("aten::mm", 6, 36), ("aten::add", 4, 4), ("gemm", 0, 36)]
    report = judge(torch_table(rows, cpu_ms=100, gpu_ms=40))
    assert (shares(report, "gpu"), shares(report, side)) == (
        {"aten::mm": 90, "aten::add": 10},
        {name: 90},
    )
    assert [finding.id for finding in report.findings if finding.mechanism == "hot-spot"] == [
        "hot-spot:aten::mm"
    ]


def test_overhead_in_a_trace_is_taken_from_the_operator_around_it(judge):
    events = [
        {"cat": "cpu_op", "name": "aten::mm", "pid": 1, "tid": 1, "ts": 0, "dur": 9000},
        {"cat": "overhead", "name": "Buffer Flush", "pid": -1, "tid": 0, "ts": 500, "dur": 8000},
        {"cat": "cpu_op", "name": "aten::add", "pid": 1, "tid": 1, "ts": 9000, "dur": 1000},
    ]
    report = judge(json.dumps([{"ph": "X", **event} for event in events]))
    assert (shares(report), titles(report)) == ({"aten::mm": 10, "aten::add": 10}, [])


@pytest.mark.parametrize(
    "total", ["- Self {} time total: {}ms", "* **Self {} time total:** {}ms", "no total"]
)
def test_shares_are_of_the_whole_however_its_total_is_given(judge, total):
    report = judge(torch_table([("aten::mm", 3, 10), ("aten::add", 1, 5)], 100, 50, total=total))
    assert (shares(report), shares(report, "gpu")) == (
        {"aten::mm": 3, "aten::add": 1},
        {"aten::mm": 20, "aten::add": 10},
    )
    assert (report.profile.excerpt, titles(report)) == (True, [])


def test_a_note_gives_the_share_that_the_table_gives(judge):
    rows = [("aten::mm", 70, 1), ("aten::add", 5, 1), ("aten::sum", 5, 0)]
    rows.append(("cudaDeviceSynchronize", 20, 0))
    assert titles(judge(torch_table(rows, 100, 2))) == [
        "aten::mm holds 70% of the profiled time on the CPU"
    ]


def test_the_rows_left_out_may_be_waits_for_the_gpu(judge):
    report = judge(torch_table([("aten::mm", 2, 90), ("aten::add", 1, 5)], 101, 100))
    assert titles(report) == ["aten::mm holds 90% of the profiled time on the GPU"]


@pytest.mark.parametrize("missing", TORCH_COLUMNS[1:])
def test_any_one_column_of_torch_may_be_missing(judge, missing):
    columns = [column for column in TORCH_COLUMNS if column != missing]
    report = judge(torch_table([("aten::mm", 60, 30), ("gemm", 0, 30)], 100, 50, columns))
    assert (shares(report), shares(report, "gpu")) == ({"aten::mm": 60}, {"aten::mm": 60})


def test_a_table_without_self_times_is_refused(judge):
    with pytest.raises(UsageError, match="no column of self time"):
        judge(torch_table([("aten::mm", 60, 30)], 100, 50, ["Name", "CPU total", "# of Calls"]))


def test_another_device_than_cuda(judge):
    text = torch_table([("aten::mm", 1, 25), ("aten::bmm", 1, 10)], 100, 100)
    assert shares(judge(text.replace("CUDA", "XPU")), "gpu") == {"aten::mm": 25, "aten::bmm": 10}


@pytest.mark.parametrize("end", ["", "Sum 3,960.00 99.00 9\nTotal 4,000.00 cuda0 1"])
def test_the_first_rows_of_tvm(judge, end):
    report = judge(
        "Name Duration (us) Percent Device Count Argument Shapes Hash\n"
        "fused_dense 1,200.00 30.00 cuda0 1 float32[8, 9], float32[9, 4] 12ab\n"
        f"fused_add 400.00 10.00 cuda0 1\n{end}"
    )
    assert shares(report) == {"fused_dense": 30, "fused_add": 10}
    assert (report.profile.excerpt, titles(report)) == (True, [])


def test_tvms_debug_executor_with_its_clock_columns(judge):
    report = judge(
        "Node Name  Ops  Time(us)  Time(%)  Start Time  End Time  Shape  Inputs  Outputs\n"
        "1_layout  fuse_layout  100.5  2.5  10:00:01.000100  10:00:01.000200  (1, 3)  1  1\n"
        "conv0  fuse_conv  3216.0  80.0  10:00:01.000300  10:00:01.003600  (1, 8)  2  1\n"
        "relu0  fuse_relu  703.5  17.5  10:00:01.003700  10:00:01.004400  (1, 8)  1  1\n"
    )
    assert titles(report) == ["conv0 holds 80% of the profiled time"]
    assert (report.profile.row_count, report.profile.excerpt) == (3, False)


@pytest.mark.parametrize(
    "figures",
    [
        "450,000.00 100.00 cpu0 150,000",
        "450.000,00 100,00 cpu0 150.000",
        "450\u202f000,00 100,00 cpu0 150\u202f000",
        "450'000.00 100.00 cpu0 150'000",
        "4,50,000.00 100.00 cpu0 1,50,000",
    ],
)
def test_figures_that_a_locale_groups(judge, figures):
    report = judge(f"Name Duration (us) Percent Device Count Argument Shapes\nadd {figures} f[4]")
    assert [(row.ms, row.calls) for row in report.profile.rows] == [(450, 150_000)]
    assert [finding.mechanism for finding in report.findings] == ["small-calls"]


@pytest.mark.parametrize(
    "rows",
    [
        layers(37, 38),
        LAYER_HEADER + layers(1, 2),
        LAYER_HEADER + layers(1) + "\n...\n\n" + layers(38),
        "ID OpType DataType Target Time(us) ...\n1 Conv INT8 NPU 400\n2 Conv INT8 NPU 400\n",
        "ID OpType DDR Cycles NPU Cycles Total Cycles Time(us) Task Number\n1 Conv 9 9 9 400 3\n",
    ],
)
def test_some_layers_of_rknn_are_an_excerpt(judge, rows):
    report = judge(rows + TOTAL + RANKING)
    assert (set(shares(report).values()), report.profile.excerpt) == ({2}, True)
    assert titles(report) == ["ConvRelu holds 75% of the profiled time"]
    assert "By operator" in render(report, "markdown")
    assert titles(judge(rows + TOTAL)) == []


@pytest.mark.parametrize(
    "text",
    [
        TOTAL + RANKING,
        re.sub(r"(?m)^|$| ", " | ", RANKING.rpartition("Reshape")[0]),
        "OpType Call Number CPU Time(us) NPU Time(us) Total Time(us) Time Ratio(%)\n"
        "ConvRelu 30 0 15000 15000 75.0\nConcat 6 0 3000 3000 15.0\n",
    ],
)
def test_a_ranking_alone_is_a_table(judge, text):
    assert titles(judge(text)) == ["ConvRelu holds 75% of the profiled time"]


def test_the_table_of_the_build_has_no_times_and_is_passed_over(judge):
    built = LAYER_HEADER.replace("Time(us) ", "") + "0 Conv INT8 NPU (1,8) (1,8) 0/0/0 12 Conv:c\n"
    report = judge(
        re.sub(r"(?m)^", "D RKNN: [10:00:00.100] ", built) + "\n" + LAYER_HEADER + layers(8, 9)
    )
    assert (report.profile.row_count, report.profile.unread) == (2, [])
    assert "shares are of the rows shown" in render(report, "markdown")
    with pytest.raises(UsageError, match="no Time column"):
        judge(built)


def test_a_users_label_of_one_plain_word_is_no_overhead(judge):
    assert shares(judge(torch_table([("Resource", 90, 0)], 100, 1))) == {"Resource": 90}

"""Pasted text reads like clean text; what is damaged is shown, and what is ambiguous is refused."""

import gzip
import lzma
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import doctor

from interferencedoctor.errors import UsageError
from interferencedoctor.profiles.read import LIMIT_MB, read_profile
from interferencedoctor.rules.report import diagnose

SAMPLES = Path(__file__).with_name("tables")
NAMES = sorted(path.name for path in SAMPLES.iterdir())
POST = (
    "Hi all,\n2 things puzzle me {sic}. A frame takes 263 ms...\n\n"
    "```text\n%s\n```\n\n...\n3 days lost. Any ideas?\n"
)
PASTES = {
    "post": lambda text: (POST % text).encode(),
    "quoted": lambda text: re.sub(r"(?m)^", "> ", text).encode(),
    "tabs": lambda text: re.sub(r"  +", "\t", text).encode(),
    "non-breaking spaces": lambda text: text.replace("  ", "\u00a0\u00a0").encode(),
    "collapsed spaces": lambda text: re.sub(r" +", " ", text).encode(),
    "double spacing": lambda text: text.replace("\n", "\n\n").encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "utf-16": lambda text: text.encode("utf-16"),
}


def read(folder, content, wall=None):
    (folder / "profile").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_profile(folder / "profile", wall)


def sample(name):
    return (SAMPLES / name).read_text()


@pytest.mark.parametrize("paste", PASTES)
@pytest.mark.parametrize("name", NAMES)
def test_pasted_text_reads_the_same(tmp_path, name, paste):
    assert (
        read(tmp_path, PASTES[paste](sample(name))).profile == read(tmp_path, sample(name)).profile
    )


@pytest.mark.parametrize(
    "name", [name for name in NAMES if name.endswith(".txt") and not name.startswith("t")]
)
def test_rows_without_a_header(tmp_path, name):
    rows = [line for line in sample(name).splitlines() if re.match(r" *\d|Timer unit", line)]
    bare, whole = read(tmp_path, "\n".join(rows)).profile, read(tmp_path, sample(name)).profile
    assert [(row.id, row.ms) for row in bare.rows] == [
        (row.id, pytest.approx(row.ms, 1e-3)) for row in whole.rows
    ]
    assert bare.functions == [] or [function.calls for function in bare.functions] == [
        function.calls for function in whole.functions
    ]


def test_a_markdown_table_and_a_log(tmp_path):
    text = sample("rknn_toolkit2.txt")
    cells = "\n".join(f"| {' | '.join(line.split())} |" for line in text.splitlines()[:8])
    for pasted in (cells, re.sub(r"(?m)^", "D RKNN: [10:02:03.456] ", text)):
        assert read(tmp_path, pasted).profile.rows == read(tmp_path, text).profile.rows


@pytest.mark.parametrize("gap", ["...", "…", "[...]", "... (2 more rows)", "......"])
def test_rows_behind_dots_are_not_missing(tmp_path, gap):
    text = f"0 a/conv 5.0 400.0 1.000\n{gap}\n3 b/conv 5.0 400.0 1.000\n5 c/conv 5.0 400.0 1.000"
    profile = read(tmp_path, text).profile
    assert (profile.excerpt, profile.missing_ids, profile.unread) == (True, [4], [])


@pytest.mark.parametrize(
    ("name", "sound", "damaged"),
    [
        ("mvnc.txt", "2.020", "2.O2O"),
        ("mvnc.txt", "2.150", "-2.150"),
        ("mvnc.txt", "     0.5 386.800", ""),
        ("rknn_toolkit1.txt", "13900", "13 900"),
        ("rknn_toolkit1.txt", "13900", ""),
        ("rknn_toolkit2.txt", "260 ", "N/A "),
        ("line_profiler.txt", "15734714.0", "?"),
        ("line_profiler.txt", "15734714.0", ""),
        ("onnxruntime.json", '"name" :"mm_kernel_time"', '"name" :mm_kernel_time'),
        ("onnxruntime.json", '"name" :"mm_kernel_time"', '"name" :"mm_kernel_time", "dur": NaN'),
    ],
)
def test_a_damaged_row_is_counted_and_shown(tmp_path, name, sound, damaged):
    text, whole = sample(name), read(tmp_path, sample(name)).profile
    record = read(tmp_path, text.replace(sound, damaged, 1))
    line = text[: text.index(sound)].count("\n") + 1
    assert record.profile.unread_count == 1 and record.profile.unread[0].startswith(
        f"line {line}: "
    )
    assert record.profile.missing_ids == whole.missing_ids
    assert diagnose(record).skipped[0].check == "1 row that could not be read"


def test_a_trace_that_was_cut_short(tmp_path):
    text = sample("onnxruntime.json")
    profile = read(tmp_path, text[: text.rindex('"name"')]).profile
    assert (profile.row_count, profile.unread_count) == (3, 1)


def test_decimal_commas_and_thousands_where_they_are_plain(tmp_path):
    assert (
        read(tmp_path, "0 a/conv 5,0 400,0 1,25\n1 a/add 0,0 1,200.5 0,250").profile.total_ms == 1.5
    )


@pytest.mark.parametrize(
    ("content", "wall", "cause"),
    [
        ("", None, "empty"),
        ("name,time\nconv,3\n", None, "unknown format"),
        ('{"a": 1}', None, "unknown format"),
        ('{"traceEvents": []}', None, "no timed row"),
        (gzip.compress(b"[]", mtime=0)[:-9], None, "cannot unpack"),
        (lzma.compress(b"[]"), None, "compressed"),
        ("0 a/conv 5.0 400.0 1,820", None, "line 1: the number 1,820 is ambiguous"),
        (
            "Layer ID Name Operator Time(us)\n0 a CONV 2.100",
            None,
            "line 2: the number 2.100 is ambiguous",
        ),
        ("Layer ID Name Operator Time\n0 a CONV 21", None, "no unit"),
        ("Layer ID Name Operator Time(ticks)\n0 a CONV 21", None, "'ticks' is unknown"),
        ("3 400 3960.0 9.9 99.0 f(x)", None, "Timer unit"),
        ("Total Time(us): 80", "263", "no unit"),
        ("Total Time(us): 80", "1,200ms", "ambiguous"),
        ("Total Time(us): 80", "2m", "'m' is unknown"),
        ("Total Time(us): 80", "0ms", "above zero"),
    ],
)
def test_what_cannot_be_known_is_refused(tmp_path, content, wall, cause):
    with pytest.raises(UsageError, match=cause):
        read(tmp_path, content, wall)


def test_a_file_past_the_limit_exits_with_2(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate((LIMIT_MB + 1) << 20)
    result = doctor("read-profile", tmp_path / "huge")
    assert result.code == 2 and f"{LIMIT_MB} MB" in " ".join(result.err.split())


EDITS = st.tuples(
    st.floats(0, 1), st.integers(0, 400), st.text('0123456789 \n.,e-{}[]":', max_size=8)
)


@settings(deadline=None, derandomize=True, database=None, max_examples=300)
@given(st.sampled_from(NAMES), st.lists(EDITS, max_size=6))
def test_any_damage_ends_in_a_report_or_a_message(tmp_path_factory, name, edits):
    text = sample(name)
    for where, length, insertion in edits:
        start = int(where * len(text))
        text = text[:start] + insertion + text[start + length :]
    try:
        report = diagnose(read(tmp_path_factory.getbasetemp(), text, "10ms"))
    except UsageError as error:
        assert "\n" not in str(error)
    else:
        assert report.profile.total_ms >= 0 and {
            finding.severity for finding in report.findings
        } <= {"note"}


@pytest.mark.parametrize(
    "text",
    [
        "FullName,Time(us),OpType,DataType,ID,Checked\nConv:stem,2400,Conv,INT8,1,yes",
        "ID;OpType;DataType;Time(us);FullName\n1;Conv;INT8;2 400;Conv:stem",
        "Count;Duration (us);Name;Percent\n1;2\u00a0400,0;Conv:stem;99,5",
    ],
)
def test_a_spreadsheets_columns_are_read_by_their_names(tmp_path, text):
    (tmp_path / "layers.csv").write_text(text, encoding="utf-8")
    assert [
        (row.name, row.ms) for row in read_profile(tmp_path / "layers.csv", None).profile.rows
    ] == [("Conv:stem", 2.4)]


@pytest.mark.parametrize(
    "text",
    [
        'ID,OpType,DataType,Time(us)\n1,Conv,INT8,"2,400"',
        "Count;Duration (us);Name;Percent\n1;2.400;conv;99,5",
    ],
)
def test_a_cell_that_may_group_thousands_is_refused(tmp_path, text):
    (tmp_path / "layers.csv").write_text(text)
    with pytest.raises(UsageError, match="line 2: the number 2.400 is ambiguous"):
        read_profile(tmp_path / "layers.csv", None)

import io
import signal
import sys

import pytest

from interferencedoctor import cli

ERROR = "ImportError: libGL.so.1: cannot open shared object file: No such file or directory"


@pytest.fixture
def explain(monkeypatch, capsys):
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    monkeypatch.setenv("COLUMNS", "80")

    def run(*words, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return (cli.main(["explain", *words]), *capsys.readouterr())

    return run


def test_a_message_gets_its_meaning_mechanism_cures_and_proof(explain):
    code, out, err = explain(ERROR)
    assert (code, err) == (0, "")
    assert out.startswith("1. Meaning    The loader found no copy of libGL.so.1")
    assert "`interference-doctor explain shared-library`" in out
    assert "Likely fix" in out and "`interference-doctor run --verify PROGRAM`" in out
    assert len(out.splitlines()) <= 10


@pytest.mark.parametrize(
    "words",
    [
        ERROR.split(),
        [*ERROR.split(), "--rm", "-x"],
        ["-" * 70 + "\n" + ERROR],
        ["--", "--rm", ERROR],
        ["fork: " + ERROR],
    ],
)
def test_all_the_words_are_one_text(explain, words):
    assert explain(*words) == explain(ERROR)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252", "gbk"])
def test_stdin_may_be_in_any_encoding(explain, encoding):
    assert explain("-", stdin=f"déjà vu\r\n{ERROR}\r\n".encode(encoding)) == explain(ERROR)


def test_stray_bytes_in_a_log_do_no_harm(explain):
    assert explain("-", stdin=b"\x81\x00\xff\x8d\n" + ERROR.encode()) == explain(ERROR)


@pytest.mark.parametrize("words", [["KeyError: 'hunter2'"], ["hunter"], ["x" * 5000], ["-"]])
def test_an_unknown_text_is_exit_3_and_is_not_repeated(explain, words):
    code, out, err = explain(*words, stdin=b"afinity hunter2")
    assert (code, out, err.count("\n")) == (3, "", 1)
    assert "no message that the doctor knows" in err and "hunter" not in err


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("-", "2>&1"),
        (" ", "empty"),
        ("afinity:tvm", "Did you mean affinity?"),
        ("--verbos", "Did you mean --verbose?"),
        (__file__, "explain - < FILE"),
    ],
)
def test_bad_input_is_exit_2(explain, word, message):
    code, out, err = explain(word, stdin=b"\n")
    assert (code, out) == (2, "")
    assert message in err


@pytest.mark.parametrize("words", [["import-order"], ["Import_Order:cv2"], ["import", "order"]])
def test_a_mechanism_gets_its_page(explain, words):
    assert explain(*words)[1].startswith("# import-order\n")

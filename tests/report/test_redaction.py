import sys
from pathlib import Path

import pytest
from support import doctor

from interferencedoctor import load_report
from interferencedoctor.report.identity import Identity
from interferencedoctor.report.redaction import redact
from interferencedoctor.report.secrets import scrub

ENV = "/home/quentin/my envs/ml"
GOMP = f"{ENV}/lib/python3.11/site-packages/torch/lib/libgomp.so.1"
PRIVATE = [
    "quentin",
    "my envs",
    "gpubox17",
    "acme",
    "hunter2hunter2",
    "s3cr3tvalue",
    "opaque-value",
    "tiger99",
]


@pytest.fixture
def leaky(saved):
    message = (
        f"cannot open {GOMP} as quentin on gpubox17; login s3cr3tvalue refused at"
        " db://bob:tiger99@db/x"
    )
    more = {
        "title": message,
        "evidence": ["started with hunter2hunter2", "sets PROJECT to opaque-value"],
        "location": {"file": "/srv/acme/app.py", "line": 7},
        "fixes": [{"env": {"LD_PRELOAD": GOMP}, "status": "verified"}],
    }
    return saved(
        ("import-order:torch", "error", more),
        command="run",
        host={"name": "gpubox17.acme.example", "mask": "0-1"},
        environment={
            "python": f"{ENV}/bin/python",
            "prefixes": [ENV],
            "variables": {
                "OMP_NUM_THREADS": "2",
                "TF_API_TOKEN": "s3cr3tvalue",
                "CUSTOMER": "acme",
            },
        },
        program={"command": ["/srv/acme/app.py", "--api-key", "hunter2hunter2", "--size", "9"]},
        changes=[{"kind": "variable", "subject": "PROJECT", "after": "opaque-value"}],
    )


def test_no_format_gives_anything_away(leaky):
    names = ["out.json", "out.md", "out.html", "out.xml"]
    result = doctor("report", leaky, *(f"--output={name}" for name in names))
    for text in (result.out, *(Path(name).read_text() for name in names)):
        assert [word for word in PRIVATE if word in text] == []
        assert "libgomp.so.1" in text
    report = load_report("out.json")
    assert str(report.findings[0].location) == "app.py:7"
    assert report.program.command[1:] == ["--api-key", "<secret>", "--size", "9"]
    assert report.environment.variables == {"OMP_NUM_THREADS": "2", "TF_API_TOKEN": "<secret>"}


def test_no_redact_keeps_it_all(leaky):
    out = doctor("report", leaky, "--format", "json", "--no-redact").out
    assert all(word in out for word in PRIVATE)


def test_a_fix_file_gets_the_real_path(leaky):
    doctor("report", leaky, "--fixes", "real.sh", "-o", "redacted.json")
    assert GOMP in Path("real.sh").read_text()
    assert "redacted path" in doctor("report", "redacted.json", "--fixes", "lost.sh").err


@pytest.mark.parametrize(
    "name", ["tvm", "error", "affinity", "os", "0", "app", "worker", "verified"]
)
def test_a_name_that_is_a_common_word_corrupts_nothing(saved, monkeypatch, name):
    monkeypatch.setenv("USER", name)
    fix = {"env": {"TVM_BIND_THREADS": "0"}, "code": "import os, tvm", "status": "verified"}
    more = {
        "title": "tvm pins a worker to CPU 0",
        "fixes": [fix],
        "location": {"file": "app.py", "line": 1},
    }
    libraries = [{"name": "tvm", "title": "TVM"}]
    path = saved(
        ("affinity:tvm", "error", more), host={"name": name}, environment={"libraries": libraries}
    )
    before = load_report(path)
    after = redact(before)
    assert (after.findings, after.host.mask, after.host.name) == (before.findings, "0", "")
    assert name not in Identity(keep=["tvm"]).without_names(f"{name}@somewhere")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/ada/work/x.py", "~/work/x.py"),
        ("C:\\Users\\ada\\x.py", "~\\x.py"),
        ("/opt/env/lib/a.so:/opt/env2/lib/b.so", "<env>/lib/a.so:.../b.so"),
        ("f (/data/v/site-packages/cv2/c.py:3)", "f (.../site-packages/cv2/c.py:3)"),
        ("file:///data/acme/m.onnx", "file://.../m.onnx"),
        ("/usr/lib/libgomp.so.1 and/or /proc/self/maps, 3 ms/call, https://example.org/a/b", None),
    ],
)
def test_folders_go_and_file_names_stay(text, expected):
    assert Identity(["/opt/env"]).without_folders(text) == (expected or text)


@pytest.mark.parametrize(
    "text",
    [
        "connect(password='open sesame')",
        'os.environ["HF_TOKEN"] = "sesame"',
        '{"apiKey": "sesame"}',
        "Command '['curl', '--token', 'sesame']' failed",
        "app --db-password sesame -v",
        "Authorization: Bearer sesame",
        "GET /x?access_token=sesame&y=1",
        "ghp_sesame0123456789abcdefgh",
    ],
)
def test_secrets_are_known_by_their_label_or_shape(text):
    assert "sesame" not in scrub(text)


def test_a_url_loses_its_password_in_any_sentence(saved):
    report = redact(
        load_report(saved(("spin:a", "note", {"title": "waits for redis://:sesame@cache"})))
    )
    assert report.findings[0].title == "waits for redis://<hidden>@cache"


@pytest.mark.parametrize(
    "text", ["TOKENIZERS_PARALLELISM=false", "--max-tokens 50", "sorted(x, key=len)", "bypass: 1"]
)
def test_what_only_sounds_secret_stays(text):
    assert scrub(text) == text


def test_an_error_that_prints_a_secret_variable(tmp_path):
    Path("chatty.py").write_text(
        "import os\nraise OSError(f\"{os.environ['SERVICE_KEY']} in {__file__}\")"
    )
    words = ["scan", "chatty", "--quick", "--python", sys.executable, "--format", "json"]
    result = doctor(*words, env={"SERVICE_KEY": "zq81-plain-value"})
    assert "OSError: <secret> in chatty.py" in result.out
    assert "zq81" not in result.out + result.err and str(tmp_path) not in result.out
    assert doctor("report", "--format", "json").out == result.out

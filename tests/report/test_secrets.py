"""Secrets planted in source, arguments, variables, exceptions and stderr reach no format."""

import random
import string
import sys
from pathlib import Path

import pytest
from support import doctor

from interferencedoctor.report import command_lines, literals

STATEMENTS = [
    'DB_PASSWORD: str = "{}"; work()',
    'API_TOKEN   = work("{}")',
    'token = work(os.environ.get("API_TOKEN", "{}"))',
    'PASSWORD = work(r"{}")',
    'work("url", auth=("bob", "{}"))',
    "work(b'{}')",
    'work(f"{{os.sep}} {} {{1:>{{2}}}}")',
    'work("""first\n{}\n""")',
    "work(\n    '{}',\n)",
    "work()  # it's {}",
    'work("' + "x" * 185 + '{}")',
    'work("' + "x" * 85 + '{}")',
    'work("say \\"", "{}")',
    'os.environ["MY_SETTING"] = "{}"; work()',
    'warnings.warn(str(work("{}")))',
]
FAILURES = ['1 / len(work("{}") or "")', 'x = """\n{}""" + str(1 / 0)', 'assert not "{}"']
ARGUMENTS = [
    "Server=x;Pwd={}",
    "https://x.invalid/a?sig={}",
    "redis://u:{}/b@h.invalid",
    "--encryptionKey={}",
    "KEY={}",
    "{}",
    "-p{}",
    "{}==",
    '{{"a": "{}"}}',
]
MESSAGES = [
    "https://a.invalid/m.onnx?sp=r&sig={}",
    "https://a.invalid/m?a=1&key={}",
    "https://h.invalid/services/T1/B1/{}",
    "Uid=sa;Pwd={}",
    "redis://u:{}/b@h.invalid",
    "sk_live_{}",
    "{{'KEY': '{}'}}",
    "Invalid header value b'{}'",
    "Command '['mysql', '-p{}']' failed",
    "Command 'curl -u bob:{}' failed",
    "account: {}",
    "it refused {} twice",
]
VARIABLES = ["CUSTOMER", "MKL_LICENCE", "OMP_NOTE", "MY_SETTING", "AWS_SECRET_ACCESS_KEY"]
OUTPUTS = ["out.json", "out.md", "out.html", "out.xml"]


class Planter(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.planted = []

    def plant(self, template="{}"):
        letters = self.choice(
            [string.ascii_letters + string.digits, string.ascii_letters, "abcdef0123456789"]
        )
        self.planted.append("Zq" + "".join(self.choices(letters, k=self.randint(8, 30))) + "X")
        return template.format(self.planted[-1])

    def found_in(self, text):
        """Its start is enough, since a line may be cut."""
        return [secret for secret in self.planted if secret[:8] in text]


def run(planter, lines, *options):
    head = ["import os, time, warnings", "def work(*words, **more): time.sleep(0.02)"]
    Path("app.py").write_text("\n".join([*head, *lines]))
    arguments = [planter.plant(argument) for argument in ARGUMENTS]
    options = [*options, "--check", f"true {planter.plant('--to {}')}", "--python", sys.executable]
    options += ["--details", "--repro", "scripts", *(f"--output={name}" for name in OUTPUTS)]
    result = doctor(
        "run", *options, "app.py", *arguments, env={name: planter.plant() for name in VARIABLES}
    )
    return everything(result)


def everything(result):
    files = [*map(Path, OUTPUTS), *Path().glob("scripts/*"), *Path().glob("cache/*/*.json")]
    return result.out + "".join(path.read_text() for path in files)


@pytest.mark.parametrize("seed", range(8))
def test_planted_secrets_reach_no_format(seed):
    planter = Planter(seed)
    lines = [
        planter.plant(statement)
        for statement in planter.sample(STATEMENTS, len(STATEMENTS) if seed % 2 else 4)
    ]
    lines += [planter.plant(FAILURES[seed % 3])] * (seed > 1)
    text = run(planter, lines, *["--verify"] * (seed % 4 != 2))  # a traced trial lists every line
    assert "work(" in text and planter.found_in(text) == []


@pytest.mark.parametrize("seed", range(4))
def test_secrets_in_an_exception_and_on_stderr_reach_no_format(seed):
    """They come from files, so that the doctor knows them from no source, argument or variable."""
    planter = Planter(seed)
    forms = planter.sample(MESSAGES, len(MESSAGES))
    Path("said").write_text("\n".join(["the last words", *map(planter.plant, forms[:6])]))
    Path("raised").write_text(
        ", and ".join(["the service is down", *map(planter.plant, forms[6:])])
    )
    ending = ['raise OSError(open("raised").read())', "os.abort()"][seed == 3]
    text = run(planter, ['os.write(2, open("said", "rb").read() + b"\\n")', ending])
    assert (
        "the last words" in text and ["OSError: the service is down", "SIGABRT"][seed == 3] in text
    )
    assert planter.found_in(text) == []
    again = doctor("report", "out.json", "--format", "json")
    assert (again.out, again.err) == (Path("out.json").read_text(), "")


def test_plain_words_and_numbers_that_a_command_passes_reach_no_format():
    Path("app.py").write_text(
        "import os, sys\nraise OSError(' '.join([*map(os.getenv, 'ABC'), sys.argv[2],"
        " 'refused'.upper()]))"
    )
    Path("start.sh").write_text(f'export B="marzipan"\nexec {sys.executable} app.py "$@"')
    command = [
        "sh",
        "-c",
        'A=swordfish; export A; exec sh start.sh "$@"',
        "sh",
        "--otp",
        "771234",
        "--steps",
        "50000",
    ]
    outputs = [f"--output={name}" for name in OUTPUTS]
    text = everything(
        doctor("run", "--repro", "scripts", *outputs, *command, env={"C": "tangerine"})
    )
    assert "OSError: <hidden> <hidden> <hidden> <secret> REFUSED" in text and "50000" in text
    assert [word for word in ("swordfish", "marzipan", "tangerine", "771234") if word in text] == []


@pytest.mark.slow
def test_no_redact_shows_them_and_a_later_report_hides_them():
    planter = Planter(0)
    lines = [planter.plant(template) for template in [*STATEMENTS[:9], FAILURES[1]]]
    in_source = list(planter.planted)
    assert set(in_source) <= set(planter.found_in(run(planter, lines, "--verify", "--no-redact")))
    for format in ("json", "markdown", "terminal"):
        assert (
            planter.found_in(doctor("report", "out.json", "--details", "--format", format).out)
            == []
        )


def test_the_line_of_a_syntax_error_is_not_echoed():
    planter = Planter(0)
    assert planter.found_in(run(planter, [planter.plant('PASSWORD = "{}" 1')])) == []


def test_the_source_in_a_line_profile():
    rows = [
        "1 def f():",
        '2 1 900.0 900.0 90.0 g("Fake1aaaa", """',
        '3 1 100.0 100.0 10.0 Fake2aaaa""" % x)',
    ]
    Path("lines.txt").write_text("\n".join(["Timer unit: 1e-06 s", *rows]))
    out = doctor("read-profile", "lines.txt", "--format", "json").out
    assert "% x)" in out and "Fake" not in out


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ('os.environ["OMP_WAIT_POLICY"] = "PASSIVE"', None),
        ('os.environ.update(OMP_NUM_THREADS="1")', None),
        ('multiprocessing.get_context("spawn")', None),
        ('importlib.import_module("cv2.dnn")', None),
        ('ctypes.CDLL("libgomp.so.1")', None),
        ('cv2.imread("a.png")  # mine', 'cv2.imread("<hidden>")  #<hidden>'),
        ('os.environ["TF_API_TOKEN"] = "open"', 'os.environ["<hidden>"] = "<hidden>"'),
        ('f("cut sho', 'f("<hidden>'),
        ("!curl -H sesame", "!curl <hidden>"),
    ],
)
def test_what_stays_of_source(source, shown):
    assert literals.hide(source, ["cv2"]) == (shown or source)


def test_a_string_inside_an_f_string():
    assert "sesame" not in literals.hide('print(f"{keys["sesame"]}")')


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("train.py --epochs 10 --lr=1e-3 -j4 data/in.mp4 model.onnx", None),
        ("OMP_WAIT_POLICY=PASSIVE gunicorn --preload -w 2 service:application", None),
        ("python -m pkg.cli --name bob", "python -m pkg.cli --name <hidden>"),
        ("app.py --pin-token 1234 KEY=abc", "app.py --pin-token <secret> KEY=<hidden>"),
        ("app.py --seed 20240131 --n 123456 250000 65536 1080 --pin 0 --want 2.1.0rc1", None),
        (
            "app.py --otp 771234 --to 771234 --pin=7712",
            "app.py --otp <secret> --to <hidden> --pin=<hidden>",
        ),
    ],
)
def test_what_stays_of_a_command(line, shown):
    assert command_lines.hide_in_shell(line, ["service"]) == (shown or line)

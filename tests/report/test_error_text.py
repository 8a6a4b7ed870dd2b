"""Error text keeps its evidence, and loses all else."""

import random
import string

import pytest
from support import doctor

from interferencedoctor import load_report
from interferencedoctor.model.failure import Failure
from interferencedoctor.report import storage
from interferencedoctor.report.error_text import Scrubber
from interferencedoctor.report.redaction import redact
from interferencedoctor.rules import devices

REAL = [
    "OMP: Error #15: Initializing libiomp5.so, but found libomp.so.5 already initialized.",
    "OMP: Hint This means that multiple copies of the OpenMP runtime have been linked into the"
    " program. As an unsafe,"
    " unsupported, undocumented workaround you can set the environment variable"
    " KMP_DUPLICATE_LIB_OK=TRUE to allow it",
    "ImportError: <env>/lib/python3.11/site-packages/torch/lib/libtorch_cpu.so: undefined"
    " symbol: iJIT_NotifyEvent",
    "ImportError: _C.cpython-311-x86_64-linux-gnu.so: undefined symbol: _ZN3c104cuda9SetDeviceEi",
    "ImportError: libcusparse.so.12: undefined symbol: __nvJitLinkAddData_12_1, version"
    " libnvJitLink.so.12",
    "ImportError: /usr/lib/x86_64-linux-gnu/libstdc++.so.6: version `GLIBCXX_3.4.29' not found"
    " (required by _core.so)",
    "ImportError: libGL.so.1: cannot open shared object file: No such file or directory",
    "ImportError: <env>/lib/libgomp-a34b3233.so.1: cannot allocate memory in static TLS block",
    "OSError: libfoo.so: wrong ELF class: ELFCLASS32",
    "ImportError: DLL load failed while importing _multiarray_umath: The specified module could"
    " not be found.",
    "OSError: [WinError 1114] A dynamic link library (DLL) initialization routine failed. Error"
    ' loading "c10.dll"',
    "ImportError: dlopen(_ext.so, 0x0002): Symbol not found: __ZN2at4_ops5zeros4callE",
    "ImportError: numpy.core.multiarray failed to import",
    "AttributeError: _ARRAY_API not found",
    "A module that was compiled using NumPy 1.x cannot be run in NumPy 2.2.6 as it may crash."
    " Some module may need to"
    " rebuild instead e.g. with 'pybind11>=2.12'. The easiest solution will be to downgrade to"
    " 'numpy<2'",
    "ValueError: numpy.dtype size changed, may indicate binary incompatibility. Expected 96 from"
    " C header, got 88",
    "RuntimeError: module compiled against API version 0x10 but this version of numpy is 0xf",
    "QObject::moveToThread: Current thread (0x55e80edc46e0) is not the object's thread"
    " (0x55e80ef32600).",
    'qt.qpa.plugin: Could not load the Qt platform plugin "xcb" in'
    ' "<env>/lib/python3.8/site-packages/cv2/qt/plugins"'
    " even though it was found. Available platform plugins are: xcb, eglfs, linuxfb, minimalegl,"
    " wayland-egl, webgl.",
    "RuntimeError: Cannot re-initialize CUDA in forked subprocess. To use CUDA with"
    " multiprocessing, you must use the"
    " 'spawn' start method",
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 GiB. GPU 0 has a total"
    " capacity of 79.11 GiB",
    "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8589934592 bytes.",
    "RuntimeError: CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`",
    "RuntimeError: cuDNN error: CUDNN_STATUS_INTERNAL_ERROR",
    "XlaRuntimeError: FAILED_PRECONDITION: DNN library initialization failed.",
    "ModuleNotFoundError: No module named 'x'",
    "ModuleNotFoundError: No module named 'mpi4py'",
    "ModuleNotFoundError: No module named 'sklearn.utils._cython_blas'",
    "ImportError: cannot import name 'builder' from 'google.protobuf.internal'",
    "AttributeError: module 'cv2' has no attribute 'gapi_wip_gst_GStreamerPipeline'",
    "AttributeError: 'NoneType' object has no attribute 'shape'",
    "TypeError: unsupported operand type(s) for +: 'int' and 'str'",
    'ImportError: generic_type: type "ObjSense" is already registered!',
    "RuntimeError: Unspecified error in H5DSset_scale (return value <0)",
    "Terminating: fork() called from a process already using GNU OpenMP, this is unsafe.",
    "OpenBLAS blas_thread_init: pthread_create failed for thread 1 of 2: Resource temporarily"
    " unavailable",
    "OpenBLAS blas_thread_init: RLIMIT_NPROC 1 current, 1 max",
    "libgomp: Thread creation failed: Resource temporarily unavailable",
    "SIGABRT: terminate called after throwing an instance of 'std::bad_alloc' what(): "
    " std::bad_alloc",
    "Process 7 died of SIGABRT: free(): invalid pointer",
    "Process 7 died of SIGABRT: double free or corruption (out)",
    "cv2.error: OpenCV(4.10.0) color.cpp:182: error: (-215:Assertion failed) !_src.empty() in"
    " function 'cvtColor'",
    "Error: mkl-service + Intel(R) MKL: MKL_THREADING_LAYER=INTEL is incompatible with"
    " libgomp.so.1 library.",
    "RuntimeError: torch 2.1.0+cu118 needs torchvision==0.16.0, not 0.17.0rc1 or"
    " 1.0.dev20240101+g1a2b3c4",
    "RuntimeError: operator torchvision::nms does not exist",
    "FileNotFoundError: [Errno 2] No such file or directory: 'model.onnx'",
    "ValueError: operands could not be broadcast together with shapes (3,4) (1080,1920,3)",
    "No solution found when resolving dependencies: Because there is no version of beta==1.0 and"
    " you require beta==1.0",
    "the client of --load exited with code 2",
    "--metric finds no number in its output",
    "\x1b[31mERROR\x1b[0m: it failed",
    "Process 7 died of SIGUSR1",
    "ZeroDivisionError at app.py:3",
    "py-spy is not installed; `pip install py-spy` beside the doctor adds stacks",
    "py-spy may not trace the process; run the doctor with sudo, or give the container SYS_PTRACE",
]
FORMS = [
    "https://a.invalid/m.onnx?sp=r&sig={}",
    "https://a.invalid/m?a=1&key={}",
    "https://h.invalid/services/T1/B1/{}",
    "Uid=sa;Pwd={}",
    "redis://u:{}/b@h.invalid",
    "https://{}@h.invalid/a",
    "git+https://h.invalid/a.git@{}",
    "{{'KEY': '{}'}}",
    '{{"a":"{}"}}',
    "Invalid header value b'{}'",
    'cut short at "{}',
    "it's 'a \\' {}' again",
    "Command '['mysql', '-p{}']' returned non-zero exit status 1.",
    "Command '['curl', '-u', 'bob:{}']' failed",
    "Command 'curl -u bob:{}' failed",
    "+ mysql -p{} db",
    "+ curl -u bob:{} h",
    "+ login --as {} now",
    "customer={}",
    "customer = {}",
    "customer: {}",
    "X-Customer: {} was refused",
    "Pwd={{a {}}}",
    "password: correct {} staple",
    "Authorization: Basic {}",
    "no such user `{}`",
    "mail to {}@corp.invalid",
    "GET a.invalid/hooks/{} failed",
    "key => {}",
    "api_key:\n  {}",
    "Pwd=two {};X=1",
    "Config(a=1, b={})",
    "a=b:{}",
]
scrub = Scrubber().scrub


def failure(message, **more):
    return {"kind": "error", "library": None, "step": "", "message": message} | more


@pytest.mark.parametrize("message", REAL)
def test_a_real_message_stays_whole(message):
    assert scrub(message) == message


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("secret", ["swordfish", "Fake51aaaa", "771234"])
def test_a_value_goes_by_its_place_whatever_it_looks_like(form, secret):
    shown = scrub(f"RuntimeError: got {form.format(secret)}")
    assert shown.startswith("RuntimeError: got ") and secret not in shown


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        (
            "404 for https://a.invalid:8443/m.onnx?sp=r&sig=abc.",
            "404 for https://a.invalid:8443/<hidden>.",
        ),
        ("redis://u:Fake55/b@h.invalid is down", "redis://<hidden>@h.invalid is down"),
        ("url: s3://a/x, to='s3://b/y'", "url: s3://a/<hidden>, to='s3://b/<hidden>'"),
        ("KeyError: 'size', KeyError: 'swordfish'", "KeyError: 'size', KeyError: '<hidden>'"),
        ("cut at redis://u:Fake", "cut at redis://<hidden>"),
        ("https://a.invalid/x?to=me@there.invalid", "https://a.invalid/<hidden>"),
        ("Uid=sa;Pwd=a;b;Port=1433", "Uid=<hidden>;Pwd=<hidden>;Port=1433"),
        ("bad key sk_live_Fake56aaaa given", "bad key <hidden> given"),
        (
            "id 550e8400-e29b-41d4-a716-446655440000, key 7KQ2-M9XA-44TD",
            "id <hidden>, key <hidden>",
        ),
        ("tried hunter2 and p@ss!word", "tried <hidden> and <hidden>"),
        ("Command '['mysql', '-pabc']' failed", "Command '['mysql', '<hidden>']' failed"),
        ("shape=(3, 4), dtype=float32, name=bob", "shape=(3, 4), dtype=float32, name=<hidden>"),
    ],
)
def test_what_is_shown(message, shown):
    assert scrub(message) == shown


def test_random_keys_go_wherever_they_stand():
    chance = random.Random(0)
    for letters in (string.ascii_letters + string.digits, string.ascii_letters, "abcdef0123456789"):
        keys = ["".join(chance.choices(letters, k=chance.randint(20, 40))) for _ in range(300)]
        assert {scrub(f"the key {key} was refused") for key in keys} == {
            "the key <hidden> was refused"
        }


def test_what_the_judge_reads_survives_even_in_quotes():
    message = (
        "Failed: RuntimeError('bob: CUDA out of memory. Tried to allocate 90.00 GiB',"
        " 'initialization error')"
    )
    ending = Failure(pid=1, kind="error", message=scrub(message))
    assert "bob" not in ending.message
    assert devices.ran_out(ending) and devices.cannot_start(ending)
    assert [
        devices.would_have_fitted(ending, devices.Holding(None, 1, mb)) for mb in (80_000, 100_000)
    ] == [
        False,
        True,
    ]


@pytest.mark.parametrize("seed", range(4))
def test_redacting_twice_changes_nothing(saved, seed):
    chance = random.Random(seed)
    pieces = [
        *REAL,
        *(form.format("Fake51aaaa") for form in FORMS),
        "/home/ada/x.py",
        "'",
        '"',
        "token=",
        "a:",
    ]
    messages = [
        chance.choice(" \n").join(chance.sample(pieces, 3))[: chance.randint(30, 400)]
        for _ in range(150)
    ]
    once = redact(load_report(saved(failures=list(map(failure, messages)))))
    assert storage.dumps(redact(once)) == storage.dumps(once)


def test_a_sentence_that_quotes_the_start_of_a_message_hides_the_same(saved):
    message = "ValueError: the server refused 'swordfish' and then Fake51aaaa\nmore"
    evidence = [f"It moves to b: {message[:36]}", f"({message[:-9]})"]
    report = redact(
        load_report(saved(("spin:a", "error", {"evidence": evidence}), failures=[failure(message)]))
    )
    assert report.findings[0].evidence == [
        "It moves to b: ValueError: the server refused '<hidden>",
        "(ValueError: the server refused '<hidden>' and then <hidden>)",
    ]


def test_every_field_of_outside_text_is_scrubbed(saved):
    said = "it refused 'swordfish'"
    fate = {"kind": "error", "message": said}
    path = saved(
        watch={"said": f"1 {said}"},
        retries=[{"fate": fate, "said": f"2 {said}"}],
        attempts=[{"goal": "use", "libraries": ["a"], "fate": fate | {"message": f"3 {said}"}}],
        coverage={"missed": [{"check": "fork", "cause": "failed", "detail": f"4 {said}"}]},
        tuning={
            "settings": [],
            "runs": [{"reading": {"seconds": 1, "cpu": 1}, "failure": f"5 {said}"}],
        },
        bisection={"mixes": [{"moved": [], "refusal": f"6 {said}", "failures": [f"7 {said}"]}]},
        profile={"format": "rknn", "unread": [f"line 8: {said}"]},
    )
    text = storage.dumps(redact(storage.load(path)))
    assert (text.count("it refused '<hidden>'"), "swordfish" in text) == (9, False)


def test_a_packages_signed_url_under_not_tried(saved):
    line = (
        "beta @ https://h.invalid/beta-1.0.whl?sig=Fake61aaaa, of the bad side, which no index has"
    )
    gap = {"check": line, "reason": "not tried", "could_hide": "note"}
    report = redact(
        storage.load(saved(command="bisect", bisection={"untried": [line]}, skipped=[gap]))
    )
    shown = "beta @ https://h.invalid/<hidden>, of the bad side, which no index has"
    assert (report.bisection.untried, report.skipped[0].check) == ([shown], shown)


def test_a_report_that_an_earlier_release_redacted_loses_what_that_let_through(saved):
    message = "OSError: Uid=sa;Pwd=Fake54aaaa"
    path = saved(
        ("spin:a", "error", {"evidence": [message]}), failures=[failure(message)], redacted=True
    )
    out = doctor("report", path, "--format", "json").out
    assert out.count("OSError: Uid=<hidden>;Pwd=<hidden>") == 2


def test_a_variable_costs_no_library_or_module_its_name(saved, monkeypatch):
    monkeypatch.setenv("CONDA_DEFAULT_ENV", "marzipan")
    message = "libmarzipan_cc.so.2: No module named 'marzipan' in {}"
    report = redact(storage.load(saved(failures=[failure(message.format("marzipan"))])))
    assert report.failures[0].message == message.format("<hidden>")


def test_why_a_node_was_not_scanned(saved):
    saved(name="fleet/a.json").with_name("node-1.missing").write_text(
        "Ray says: no access for 'swordfish'"
    )
    assert doctor("compare", "fleet", "--format", "json").report["not_scanned"] == {
        "node-1": "Ray says: no access for '<hidden>'"
    }


@pytest.mark.parametrize("version", ["2.1.0+cu118", "1.26.0rc1", "4.10.0.84"])
def test_a_version_is_never_hidden(saved, monkeypatch, version):
    monkeypatch.setenv("LICENSE_KEY_VERSION", version)
    line = {"location": {"file": "app.py", "line": 1}, "source": f'need("{version}")', "hits": 1}
    path = saved(
        ("package-version:a", "error", {"title": f"a 1.0 -> {version} breaks the program"}),
        failures=[failure(f"ImportError: found '{version}', version: {version}")],
        lines=[line | {"total_ms": 1, "first_ms": 1, "median_ms": 1}],
        program={"command": ["app.py", "--want", version]},
        environment={"requirements": {"a": version}},
    )
    assert storage.dumps(redact(storage.load(path))).count(version) == 6


def test_a_fix_names_a_line_with_hidden_strings_by_its_place(saved):
    step, place = 'model.load("s3cret")', {"file": "/srv/app.py", "line": 15}
    fix = {
        "then": "restore()",
        "after_step": step,
        "after_line": place,
        "label": f"restore the mask after {step}",
    }
    path = saved(("affinity:a", "error", {"trigger": step, "location": place, "fixes": [fix]}))
    (shown,) = redact(load_report(path)).findings[0].fixes
    assert shown.code == "# ... then, right after line 15 of app.py:\nrestore()"
    assert shown.label == "restore the mask after line 15 of app.py"


@pytest.mark.parametrize(
    ("step", "shown"),
    [
        ('cv2.imshow("frame", 0)  # swordfish', 'cv2.imshow("frame", 0)'),
        ('cv2.f("Zq81xK2p")', 'cv2.f("<hidden>")'),
    ],
)
def test_a_fix_that_copies_a_call_can_be_pasted_unless_that_holds_a_key(saved, step, shown):
    more = {
        "trigger": step,
        "location": {"file": "app.py", "line": 5},
        "fixes": [{"first": f"import cv2\n{step}"}],
    }
    (fix,) = redact(load_report(saved(("import-order:a", "error", more)))).findings[0].fixes
    assert (fix.first, fix.code) == (f"import cv2\n{shown}",) * 2

"""Signs of waste in constructed runs, and what trials on a fake program make of them."""

import pytest
from fixtures.fake_subject import LINE, FakeProgram, Truth
from msgspec.structs import replace

from interferencedoctor.model.base import Location
from interferencedoctor.model.code import Code
from interferencedoctor.model.costs import Program, ThreadArgument
from interferencedoctor.model.host import Environment, Host, Library, Runtime
from interferencedoctor.model.metrics import Objective
from interferencedoctor.model.observations import Change
from interferencedoctor.model.probe import Knob
from interferencedoctor.model.watch import CALLERS, Hit, Load, Pool, Process, Share, Site, Window
from interferencedoctor.report.render.content.summary import verdict
from interferencedoctor.rules.report import diagnose
from interferencedoctor.strategies.cure import Cure

BLAS = "/env/lib/libopenblas.so"
POOL = Pool(
    pid=1, size=1, step="victim.start()", owner="victim", location=Location("program.py", 2)
)


def code(symbol="", pool=CALLERS, seconds=1, **fields):
    usual = {"object": BLAS, "library": "victim", "samples": 100}
    return Code(pid=1, pool=pool, symbol=symbol, seconds=seconds, **usual | fields)


def windows(*loads):
    return [Window(0.1 * index, 0.1, 0, 0, list(loads)) for index in range(10)]


def load(pool=CALLERS, running=0.1, waiting=0, kernel=0, faults=0):
    return Load(1, pool, "0-1", 1, running, waiting, 0, 0, kernel, faults)


def program(behaviour=lambda names, fake: Truth(), seed=0, host=None, library=None, **seen):
    """Return a fake program whose first run showed these things."""
    environment = Environment(
        libraries=[Library(name="victim", title="victim", runtimes=[BLAS], **library or {})],
        runtimes=[Runtime(path=BLAS, kind="openblas")],
    )
    described = Program(command=["program.py"], objective=Objective())
    fake = FakeProgram(behaviour, seed, environment=environment, program=described).observe()
    fake.record.host = Host(mask="0-1", **{"vectors": "avx2"} | (host or {}))
    usual = {"processes": [Process(pid=1, lines="traced")], "windows": windows(load())}
    fake.record.watch = replace(fake.record.watch, **usual | seen)
    return fake


def waste(fake):
    found = diagnose(fake.record).findings
    return [(finding.id, finding.severity) for finding in found if finding.wastes]


def verified(fake):
    cure = Cure(fake.engine)
    cure.follow_suspicions()
    cure.combine()
    return diagnose(fake.record)


STORM = {"windows": windows(load(kernel=0.07, faults=50_000)), "memory_mb": 40}
ARENAS = {"memory_mb": 500, "arenas": 8, "arenas_mb": 450}
OLD_KERNEL = {"code": [code("sgemm_kernel_OLD", vectors="sse")]}
SUBNORMALS = {"code": [code("convolve", subnormal=1)]}
BURN = {
    "pools": [POOL],
    "code": [code(pool=0, activity="spin"), code(pool=0), code(seconds=0.1)],
}
QUEUE = {"pools": [POOL], "code": [code(pool=0, activity="gil"), code(pool=0, seconds=0.1)]}


@pytest.mark.parametrize(
    "seen, expected",
    [
        ({}, []),
        (STORM, [("allocator:glibc", "warning")]),
        (STORM | {"memory_mb": 2000}, []),  # it touched a large array once
        (ARENAS, [("allocator:arenas", "note")]),
        (ARENAS | {"memory_mb": 5000}, []),
        (OLD_KERNEL, [("slow-backend:victim", "warning")]),
        (OLD_KERNEL | {"host": {"vectors": "sse"}}, []),
        ({"code": [code("sgemm_kernel_OLD", vectors="avx2")]}, []),
        ({"code": [code("search", object="/env/libtrees.so", vectors="sse")]}, []),
        (
            {"code": [code("dgemm_", object="/usr/lib/libblas.so")]},
            [("slow-backend:victim", "warning")],
        ),
        (SUBNORMALS, []),  # this CPU does not pay for them
        (SUBNORMALS | {"host": {"subnormal_cost": 20}}, [("denormals:victim", "note")]),
        (BURN, [("spin:victim", "warning")]),
        ({"pools": [POOL], "code": [code(pool=0), code(seconds=0.1)]}, []),  # it works
        ({"pools": [POOL], "code": [code(pool=0, activity="spin"), code()]}, []),
        (QUEUE, [("gil:victim", "note")]),
        ({"library": {"optional_to": "tables"}}, [("slow-backend:victim", "note")]),
        ({"library": {"reads": ["VICTIM_THREADS"]}}, [("thread-count:VICTIM_THREADS", "note")]),
        ({"library": {"reads": ["VICTIM_THREADS"]}, "windows": windows(load(), load())}, []),
    ],
)
def test_one_run_gives_at_most_a_warning(seen, expected):
    assert waste(program(**seen)) == expected


def test_an_untried_sign_is_never_called_no_interference():
    report = diagnose(program(**ARENAS).record)
    text = verdict(replace(report, verdict="clear", skipped=[])).text
    assert "allocator:arenas" in text and "No interference" not in text


@pytest.mark.parametrize("seed", range(20))
def test_a_cure_makes_it_an_error(seed):
    def behaviour(names, fake):
        return Truth(0.3 if "MALLOC_MMAP_MAX_" in names else 1)

    report = verified(program(behaviour, seed, **STORM))
    (finding,) = report.failing()
    assert finding.id == "allocator:glibc" and 2.8 < finding.slowdown.ratio < 4
    assert "MALLOC_MMAP_MAX_" in report.cure.fixes[0].env and report.cure.status == "verified"


def test_signs_that_no_cure_helps_are_withdrawn_after_few_runs():
    fakes = [program(seed=seed, **QUEUE) for seed in range(200)]
    reports = list(map(verified, fakes))
    assert not any(report.failing("warning") for report in reports)
    assert sum(not waste(fake) for fake in fakes) > 170
    assert sum(len(report.trials) for report in reports) / len(reports) < 9  # for two cures


@pytest.mark.parametrize("slower, is_found", [(1, True), (1.5, False)])
def test_a_saving_counts_only_at_the_same_speed(slower, is_found):
    def behaviour(names, fake):
        return Truth(slower, memory_mb=100) if names else Truth(memory_mb=500)

    for seed in range(20):
        report = verified(program(behaviour, seed, **ARENAS))
        assert bool(report.cure) == is_found and not report.failing()
        assert not is_found or "500 MB as it is, and 100 MB" in report.findings[0].evidence[0]


def test_the_cure_for_subnormal_numbers_says_what_it_changes():
    def behaviour(names, fake):
        return Truth(0.2 if "fesetenv" in fake.setup.first else 1)

    report = verified(program(behaviour, host={"subnormal_cost": 20}, **SUBNORMALS))
    (finding,) = report.failing()
    assert (finding.id, finding.measurements[0].location) == ("denormals:victim", LINE)
    assert "changes tiny numbers" in report.cure.fixes[0].note


def test_a_cure_gets_no_credit_for_importing_a_library_before_the_users_setting():
    def behaviour(names, fake):
        return Truth(0.5 if "import victim" in fake.setup.first else 1)

    flush = Knob(purposes="denormals", code="import victim\nvictim.flush()")
    library = {"knobs": [flush], "reads": ["VICTIM_THREADS"]}
    fake = program(behaviour, host={"subnormal_cost": 20}, library=library, **SUBNORMALS)
    where = Location("settings.py", 2)
    fake.record.changes = [
        Change(
            kind="variable",
            subject="VICTIM_THREADS",
            before=None,
            after="1",
            owner=None,
            step="",
            location=where,
        )
    ]
    assert "denormals:victim" not in [finding.id for finding in verified(fake).findings]


def test_a_limit_that_the_user_chose_stays_a_warning():
    def behaviour(names, fake):
        return Truth(0.5 if "VICTIM_THREADS" in names else 1)

    fake = program(behaviour, library={"reads": ["VICTIM_THREADS"]})
    assert verified(fake).cure.fixes[0].env == {"VICTIM_THREADS": None}
    assert waste(fake) == [("thread-count:VICTIM_THREADS", "warning")]


@pytest.mark.parametrize("iterations, status", [(50, "verified"), (4, "inconclusive")])
def test_a_long_job_is_judged_by_its_loop_and_too_few_iterations_tell_nothing(iterations, status):
    def behaviour(names, fake):
        return Truth(1 if names else 2, rest=60 if names else 30, iterations=iterations)

    fake = program(behaviour, stopped="loop", **STORM)
    fake.record.program.objective, fake.record.program.loop = Objective("loop"), LINE
    report = verified(fake)
    assert report.findings[0].fixes[0].status == status
    assert any(gap.check == "the rest of the program" for gap in report.blocking())


def test_an_argument_is_pointed_out_at_its_line():
    fake = program()
    fake.record.program.thread_arguments = [ThreadArgument("n_threads", 8, LINE)]
    finding = diagnose(fake.record).findings[0]
    assert (finding.id, finding.location) == ("oversubscription:n_threads", LINE)
    assert finding.fixes[0].note == "change n_threads from 8 to 2 at program.py:7"


def test_a_spinning_thread_is_found_though_the_samples_all_fell_the_lucky_way():
    moments = [
        Hit(0.04 * index, 0.001, 0.001, 0, "0-1", [Share(0, 0.001, 0, "0-1", False)])
        for index in range(25)
    ]
    site = Site(
        pid=1,
        location=LINE,
        source="work()",
        libraries=["victim"],
        count=25,
        sampled=True,
        in_loop=True,
        total=1,
        first=(0, 0.04),
        hits=moments,
    )
    loads = load(running=0.05, waiting=0.025), load(1, 0.05, 0.025), load(0)
    pools = [replace(POOL, owner="bully"), POOL]
    report = diagnose(program(sites=[site], pools=pools, windows=windows(*loads)).record)
    assert [finding.id for finding in report.failing()] == ["spin:bully"]

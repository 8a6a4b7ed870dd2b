"""Steps from a scenario: the libraries' own calls, as their probes give them."""

import re

from ...model.failure import Failure
from ...model.findings import Finding
from ...model.report import Report
from ...model.scenario import Recipe, Scenario, Step
from ...model.steps import MOST_LINES, Arm, Steps
from ...words import normalized
from .calls import Calls, probe_module
from .steps import STATE_EXPRESSIONS, first_fix, pins, valid_pins

# Long enough for several periods of a quota, and for pools that have just started to come to rest.
_TIMED_MS = 900
_TIMED_MS_IF_LASTING = 300
# Meanwhile, idle workers fall asleep or spend the quota.
_PYTHON_WORK = "lambda: sum(range(50_000))"
_COMPOUND = re.compile(r"^\s|:$|^@")
_RESTS = [
    "import time",
    "time.sleep(1.5)",
    "used = time.process_time()",
    "time.sleep(0.2)",
    'assert time.process_time() - used < 0.05, "idle threads spin"',
]
_OWNERS = """import csv, glob, os, sys
hashes = {{}}
for info in (path for folder in sys.path \
for path in glob.glob(glob.escape(folder) + "/*.dist-info")):
    if os.path.basename(info).partition("-")[0].lower().replace("_", "-") in {packages!r}:
        for file, checksum, *_ in filter(None, \
csv.reader(open(info + "/RECORD", encoding="utf-8"))):
            hashes.setdefault(file, set()).add(checksum)
shared = sorted(file for file, versions in hashes.items() if len(versions - {{""}}) > 1)
assert not shared, f"two packages disagree on {{len(shared)}} files: {{shared[:5]}}\""""


class _Writer:
    def __init__(self, report: Report, finding: Finding, scenario: Scenario, briefly: bool) -> None:
        """With `briefly`, every library is reached through its probe file, in fewer lines."""
        self._report = report
        self._finding = finding
        self._scenario = scenario
        culprit_work = scenario.culprit_work if scenario.kind == "alternating" else None
        self._works = [work for work in (scenario.work, culprit_work) if work]
        failures = (failure for failure in report.failures if failure.scenario == scenario)
        failure = next(failures, None)
        self._miscounts = failure.library if failure and failure.kind == "wrong" else None
        self.probed = [
            name for name in scenario.treatment.libraries if self._needs_probe(name, briefly)
        ]
        self._calls = Calls(report.environment, self.probed, self._works)

    def _asks(self, name: str) -> bool:
        """Tell whether the library's query of its thread count has a part in the fault."""
        is_trigger = name == self._finding.culprit and self._scenario.kind in ("lasting", "state")
        is_watched = self._scenario.watch == ("count", name)
        return (is_trigger or is_watched) and Step("query", name) in self._scenario.treatment.steps

    def _needs_probe(self, name: str, briefly: bool) -> bool:
        library = self._report.environment.library(name)
        kinds = {step.kind for step in self._scenario.treatment.steps if step.library == name}
        if library.module and not library.probe and kinds <= {"import"}:
            return False
        wanted = {workload for owner, workload in self._works if owner == name}
        if self._asks(name):
            wanted.add("query")
        has_use = self._asks(name) or library.examples.keys() - {"import", "query"}
        return (
            briefly
            or name == self._miscounts
            or not has_use
            or not wanted <= library.examples.keys()
        )

    def _pruned(self, recipe: Recipe) -> Recipe:
        """Leave out the steps that have no part in the fault."""
        is_failure = self._scenario.kind == "failure"
        kept = []
        for step in recipe.steps:
            if step.kind == "query" and not is_failure and not self._asks(step.library):
                continue
            if step == Step("restore") and is_failure:
                continue
            kept.append(step)
        return Recipe(tuple(kept), recipe.env)

    def _call_count(self) -> int:
        """Return how many calls to time."""
        call_ms = 3.0
        if self._finding.measurements:
            call_ms = self._finding.measurements[0].after_ms or call_ms
        timed_ms = _TIMED_MS_IF_LASTING if self._scenario.kind == "lasting" else _TIMED_MS
        return min(900, max(30, round(timed_ms / call_ms)))

    def _timing(self, recipe: Recipe, is_control: bool) -> list[str]:
        scenario = self._scenario
        assert scenario.work
        between = _PYTHON_WORK if scenario.kind in ("quota", "alternating") else '"pass"'
        if scenario.kind == "alternating" and scenario.culprit_work and not is_control:
            between = self._calls.function(scenario.culprit_work)
        calls = self._call_count()
        function = self._calls.function(scenario.work)
        times = f"timeit.repeat({function}, {between}, number=1, repeat={calls})[{calls // 3}:]"
        is_serial = is_control and scenario.serial
        lines = self._calls.lines(recipe)
        if scenario.kind == "threads" and not is_serial:
            pool = f"concurrent.futures.ThreadPoolExecutor({scenario.callers})"
            lines += [
                "import statistics, timeit, concurrent.futures",
                f"times = sum({pool}.map(lambda _: {times}, range({scenario.callers})), [])",
            ]
        else:
            lines += ["import statistics, timeit", f"times = {times}"]
        factor = 1000 * scenario.callers if is_serial else 1000
        mean = f"{factor} * statistics.mean(times)"
        if scenario.is_crowd and not is_serial:
            return _in_workers([*lines, f"return {mean}"], scenario.callers)
        return [*lines, f'print("ms a call:", {mean})']

    def _state(self, recipe: Recipe) -> list[str]:
        kind, subject = self._scenario.watch or ("", "")
        if kind == "restless":
            return self._calls.lines(recipe) + _RESTS
        if kind == "count":
            state = self._calls.query(subject)
        else:
            state = STATE_EXPRESSIONS.get(kind, f"os.environ.get({subject!r})")
        # Asking for a thread count may start a pool, so that waits for the library's own steps.
        position = 0
        for index, step in enumerate(recipe.steps):
            if kind == "count" and step.library == subject:
                position = index + 1
        steps = list(self._calls.by_step(recipe))
        steps.insert(position, [f"before = {state}"])
        lines = ["import os"] if "os." in state else []
        for step_lines in steps:
            lines += step_lines
        return [*lines, f"assert {state} == before"]

    def _fork(self, recipe: Recipe) -> list[str]:
        start = next((index for index, step in enumerate(recipe.steps) if step.kind != "code"), 0)
        fix = self._calls.lines(Recipe(recipe.steps[:start]))
        work = self._calls.lines(Recipe(recipe.steps[start:]))
        return [
            *fix,
            "import multiprocessing",
            "def work():",
            *(f"    {line}" for line in work),
            'if __name__ == "__main__":',
            "    work()",
            '    method = multiprocessing.get_start_method(allow_none=True) or "fork"',
            "    child = multiprocessing.get_context(method).Process(target=work)",
            "    child.start(), child.join(20), child.kill()",
            "    assert child.exitcode == 0",
        ]

    def _answer_alone(self, name: str) -> float:
        """Return what the library computes when no other is loaded."""
        for trial in self._report.trials:
            answer = trial.work.answers.get(name)
            if trial.libraries == [name] and answer is not None:
                return answer
        return 0

    def _wrong(self, recipe: Recipe, name: str) -> list[str]:
        usual = self._answer_alone(name)
        use = f"{probe_module(name)}.use()"
        lines = [f"result = {line}" if line == use else line for line in self._calls.lines(recipe)]
        digest = 'float(result.sum() if hasattr(result, "sum") else result)'
        return [*lines, f"assert abs({digest} - {usual!r}) <= {abs(usual) / 1000!r}"]

    def arm(self, recipe: Recipe, is_control: bool = False) -> Arm:
        scenario = self._scenario
        recipe = self._pruned(recipe)
        if self._miscounts:
            lines = self._wrong(recipe, self._miscounts)
        elif scenario.kind == "state":
            lines = self._state(recipe)
        elif scenario.kind == "fork":
            lines = self._fork(recipe)
        elif scenario.kind == "failure":
            lines = self._calls.lines(recipe)
        else:
            lines = self._timing(recipe, is_control)
        return Arm(_packed(lines), dict(recipe.env))

    def imports(self) -> list[Arm]:
        return [
            Arm(self._calls.lines(Recipe((Step("import", name),))))
            for name in self._scenario.treatment.libraries
        ]


def _in_workers(work: list[str], workers: int) -> list[str]:
    return [
        "import multiprocessing",
        "def work(_):",
        *(f"    {line}" for line in work),
        'if __name__ == "__main__":',
        f'    with multiprocessing.get_context("spawn").Pool({workers}) as pool:',
        f'        print("ms a call:", sum(pool.map(work, range({workers}), 1)) / {workers})',
    ]


def _packed(lines: list[str]) -> list[str]:
    """Join simple statements on one line, until the lines are few enough."""
    packed = list(lines)
    for index in range(len(packed) - 1, 0, -1):
        first, second = packed[index - 1 : index + 1]
        if len(packed) > MOST_LINES and not (_COMPOUND.search(first) or _COMPOUND.search(second)):
            packed[index - 1 : index + 1] = [f"{first.partition('  #')[0]}; {second}"]
    return packed


def of_scenario(report: Report, finding: Finding, scenario: Scenario) -> Steps | None:
    is_timed = scenario.kind not in ("state", "failure", "fork")
    if is_timed and not scenario.work:
        return None
    writer = _Writer(report, finding, scenario, briefly=False)
    if len(writer.arm(scenario.treatment).lines) > MOST_LINES:
        writer = _Writer(report, finding, scenario, briefly=True)
    treatment = writer.arm(scenario.treatment)
    if is_timed:
        controls = [writer.arm(scenario.control or scenario.treatment, is_control=True)]
    else:
        controls = writer.imports()
    fix = first_fix(finding)
    if fix and fix.by_hand:
        fix = None
    failures = [one for one in report.failures if one.scenario == scenario and one.kind == "error"]
    expected = None
    if failures and scenario.kind == "failure":
        expected = Failure(kind="error", message=failures[0].message)
    return Steps(
        id=finding.id,
        kind="timing" if is_timed else "failure",
        lines=treatment.lines,
        variables={**report.environment.variables, **treatment.variables},
        pins=pins(report.environment, scenario.treatment.libraries),
        failure=expected,
        controls=controls,
        cured=writer.arm(fix.setup.applied_to(scenario.treatment)) if fix else None,
        is_cure_verified=bool(fix and fix.status == "verified"),
        probed=writer.probed,
    )


def of_clash(report: Report, finding: Finding) -> Steps:
    installed: list[str] = []
    for clash in report.clashes:
        if clash.library == finding.culprit:
            installed += clash.packages
    packages = sorted({normalized(pin.partition("==")[0]) for pin in installed})
    lines = _OWNERS.format(packages=packages).splitlines()
    return Steps(id=finding.id, kind="failure", lines=lines, pins=valid_pins(installed))

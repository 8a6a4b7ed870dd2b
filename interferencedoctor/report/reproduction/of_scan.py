"""The steps for a scan's finding, from its scenario."""

import re

from ...model.findings import Finding
from ...model.report import Report
from ...model.scenario import Recipe, Scenario, Step
from ...words import normalized
from .calls import Calls, probe_module
from .steps import LOOKS, MOST_LINES, Arm, Steps, outcomes, pins, usable_fixes, valid_pins

_TIMED_MS = 900  # long enough for several periods of a quota, and for pools that have just started to come to rest
_PYTHON_WORK = (
    "lambda: sum(range(50_000))"  # meanwhile, idle workers fall asleep or spend the quota
)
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
for info in (path for folder in sys.path for path in glob.glob(glob.escape(folder) + "/*.dist-info")):
    if os.path.basename(info).partition("-")[0].lower().replace("_", "-") in {packages!r}:
        for file, checksum, *_ in filter(None, csv.reader(open(info + "/RECORD", encoding="utf-8"))):
            hashes.setdefault(file, set()).add(checksum)
shared = sorted(file for file, versions in hashes.items() if len(versions - {{""}}) > 1)
assert not shared, f"two packages disagree on {{len(shared)}} files: {{shared[:5]}}\""""


class _Writer:
    def __init__(self, report: Report, finding: Finding, scenario: Scenario, briefly: bool) -> None:
        """`briefly`: every library is reached through its probe file, which takes fewer lines."""
        self._report, self._finding, self._scenario = report, finding, scenario
        culprit_work = scenario.culprit_work if scenario.kind == "alternating" else None
        self._works = [work for work in (scenario.work, culprit_work) if work]
        failure = next((each for each in report.failures if each.scenario == scenario), None)
        self._miscounts = failure.library if failure and failure.kind == "wrong" else None
        self.probed = [
            name for name in scenario.treatment.libraries if self._needs_probe(name, briefly)
        ]
        self._calls = Calls(report.environment, self.probed, self._works)

    def _asks(self, name: str) -> bool:
        """Whether its query has a part in the fault."""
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
        kind = self._scenario.kind
        idle = [
            step
            for step in recipe.steps
            if step.kind == "query" and not (self._asks(step.library) or kind == "failure")
        ]
        idle += [Step("restore")] if kind == "failure" else []
        return Recipe(tuple(step for step in recipe.steps if step not in idle), recipe.env)

    def _timing(self, recipe: Recipe, is_control: bool) -> list[str]:
        scenario, row = self._scenario, next(iter(self._finding.measurements), None)
        assert scenario.work
        between = _PYTHON_WORK if scenario.kind in ("quota", "alternating") else '"pass"'
        if scenario.kind == "alternating" and scenario.culprit_work and not is_control:
            between = self._calls.function(scenario.culprit_work)
        calls = min(900, max(30, round(_TIMED_MS / (row and row.after_ms or 3))))
        times = f"timeit.repeat({self._calls.function(scenario.work)}, {between}, number=1, repeat={calls})[{calls // 3}:]"
        is_serial = is_control and scenario.serial
        lines = [*self._calls.lines(recipe), "import statistics, timeit", f"times = {times}"]
        if scenario.kind == "threads" and not is_serial:
            pool = f"concurrent.futures.ThreadPoolExecutor({scenario.callers})"
            lines[-2:] = [
                f"{lines[-2]}, concurrent.futures",
                f"times = sum({pool}.map(lambda _: {times}, range({scenario.callers})), [])",
            ]
        note = (
            f"  # start {scenario.callers} of these at once"
            if scenario.is_crowd and not is_serial
            else ""
        )
        return [
            *lines,
            f'print("ms a call:", {1000 * (scenario.callers if is_serial else 1)} * statistics.mean(times)){note}',
        ]

    def _state(self, recipe: Recipe) -> list[str]:
        kind, subject = self._scenario.watch or ("", "")
        if kind == "restless":
            return self._calls.lines(recipe) + _RESTS
        look = (
            self._calls.query(subject)
            if kind == "count"
            else LOOKS.get(kind, f"os.environ.get({subject!r})")
        )
        steps = list(self._calls.by_step(recipe))
        # Asking for a thread count may start a pool, so that waits for the library's own steps.
        own = [
            index + 1
            for index, step in enumerate(recipe.steps)
            if ("count", step.library) == (kind, subject)
        ]
        steps.insert(max(own, default=0), [f"before = {look}"])
        return [
            *["import os"] * ("os." in look),
            *(line for lines in steps for line in lines),
            f"assert {look} == before",
        ]

    def _fork(self, recipe: Recipe) -> list[str]:
        start = next((index for index, step in enumerate(recipe.steps) if step.kind != "code"), 0)
        fix, work = (
            self._calls.lines(Recipe(steps))
            for steps in (recipe.steps[:start], recipe.steps[start:])
        )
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

    def _wrong(self, recipe: Recipe, name: str) -> list[str]:
        alone = (
            each.answers.get(name) for each in self._report.attempts if each.libraries == [name]
        )
        usual, use = (
            next((each for each in alone if each is not None), 0),
            f"{probe_module(name)}.use()",
        )
        lines = [f"result = {line}" if line == use else line for line in self._calls.lines(recipe)]
        digest = 'float(result.sum() if hasattr(result, "sum") else result)'
        return [*lines, f"assert abs({digest} - {usual!r}) <= {abs(usual) / 1000!r}"]

    def arm(self, recipe: Recipe, is_control: bool = False) -> Arm:
        scenario, recipe = self._scenario, self._pruned(recipe)
        if self._miscounts:
            lines = self._wrong(recipe, self._miscounts)
        elif scenario.kind in ("state", "fork"):
            lines = (self._state if scenario.kind == "state" else self._fork)(recipe)
        else:
            lines = (
                self._calls.lines(recipe)
                if scenario.kind == "failure"
                else self._timing(recipe, is_control)
            )
        copies = (
            scenario.callers if scenario.is_crowd and not (is_control and scenario.serial) else 1
        )
        return Arm(_packed(lines), dict(recipe.env), copies=copies)

    def imports(self) -> list[Arm]:
        return [
            Arm(self._calls.lines(Recipe((Step("import", name),))))
            for name in self._scenario.treatment.libraries
        ]


def _packed(lines: list[str]) -> list[str]:
    """Where many libraries take part, simple statements share lines."""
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
    controls = (
        [writer.arm(scenario.control or scenario.treatment, is_control=True)]
        if is_timed
        else writer.imports()
    )
    fix = next(iter(usable_fixes(finding)), None)
    expected, actual = outcomes(finding)
    return Steps(
        kind="timing" if is_timed else "failure",
        lines=treatment.lines,
        variables={**report.environment.variables, **treatment.variables},
        pins=pins(report.environment, scenario.treatment.libraries),
        copies=treatment.copies,
        controls=controls,
        cured=writer.arm(scenario.treatment.fixed(fix)) if fix else None,
        fix=fix,
        probed=writer.probed,
        expected=expected,
        actual=actual,
    )


def of_clash(report: Report, finding: Finding) -> Steps:
    installed = [
        pin
        for clash in report.clashes
        if clash.library == finding.culprit
        for pin in clash.packages
    ]
    packages = sorted({normalized(pin.partition("==")[0]) for pin in installed})
    return Steps(
        kind="failure",
        lines=_OWNERS.format(packages=packages).splitlines(),
        variables={},
        expected="Each installed file has one owner.",
        actual=outcomes(finding)[1],
        pins=valid_pins(installed),
        fix=next(iter(finding.fixes), None),
    )

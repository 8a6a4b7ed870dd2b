"""One function for each command, which returns the exit status.

Each checks all its input before it measures.
"""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ..errors import UsageError
from ..model.report import Report
from ..report import cache, earlier_files, storage, urls
from ..words import listed
from . import streams
from .delivery import Delivery, attempt, checked_outputs, is_thorough, read_gate, standing_baseline
from .inputs import inputs_of
from .protection import Protection
from .screen import StderrProgress, paint

if TYPE_CHECKING:
    from ..model.differences import Differences
    from ..subjects.program.options import RunOptions


def scan(options: Namespace) -> int:
    from ..pipelines import scanning
    from ..scanning.options import ScanOptions
    from ..scanning.setup import find_targets

    delivery = Delivery.checked(options)
    wanted = ScanOptions(
        libraries=options.libraries,
        python=options.python,
        probes=options.probe,
        everything=options.all,
        quick=options.quick,
        thorough=is_thorough(options, delivery.fail_on),
        workers=options.workers,
        budget=options.budget,
        timeout=options.timeout,
        video=options.video,
        image=options.image,
        seed=options.seed,
    )
    if options.list:
        from .listing import list_targets

        return list_targets(*find_targets(wanted), options.format)
    with StderrProgress(pause=10) as progress:
        record = scanning.scan(wanted, progress)
    return delivery.conclude(record)


def _run_options(options: Namespace) -> "RunOptions":
    from ..subjects.program.options import RunOptions

    is_judged_whole = options.load or options.metric or options.check
    return RunOptions(
        command=options.program,
        python=options.python,
        verify=options.verify,
        duration=options.duration,
        hang_after=options.hang_after or RunOptions.hang_after,
        ends_hangs=options.verify or options.hang_after is not None,
        in_place=options.in_place,
        stdout_to_stderr=options.format != "terminal",
        own=options.own,
        probes=options.probe,
        load=options.load,
        check=options.check,
        metric=options.metric,
        higher_is_better=options.higher_is_better,
        budget=options.budget,
        minimises=options.objective,
        vary=dict(options.vary),
        cuts_long_jobs=options.command != "bisect" and options.verify and not is_judged_whole,
        wants_scripts=options.verify and bool(getattr(options, "repro", None)),
    )


def run(options: Namespace) -> int:
    from ..pipelines import program

    delivery = Delivery.checked(options)
    return delivery.conclude(program.run(_run_options(options), StderrProgress(redraw=False)))


def tune(options: Namespace) -> int:
    from ..pipelines import program

    delivery = Delivery.checked(options)
    with StderrProgress() as progress:
        record = program.tune(_run_options(options), progress)
    return delivery.conclude(record)


def bisect(options: Namespace) -> int:
    from ..pipelines import bisection
    from ..subjects.environments.mixes import BisectOptions

    delivery = Delivery.checked(options)
    wanted = BisectOptions(options.good, options.bad, options.releases)
    with StderrProgress() as progress:
        try:
            record = bisection.bisect(wanted, _run_options(options), progress)
        except UsageError as error:
            # uv quotes a package's signed URL, and this line ends up in the logs of CI.
            if options.no_redact:
                raise
            raise UsageError(urls.hide(str(error))) from None
    return delivery.conclude(record)


def attach(options: Namespace) -> int:
    from ..attach.watching import attach as watch

    delivery = Delivery.checked(options)
    with StderrProgress() as progress:
        record = watch(options.pid, options.duration, progress)
    return delivery.conclude(record)


def read_profile(options: Namespace) -> int:
    from ..profiles.read import read_profile as read

    delivery = Delivery.checked(options)
    return delivery.conclude(read(options.file, options.wall))


def _with_only(whole: Report, finding_id: str) -> Report:
    ids = [finding.id for finding in whole.findings]
    if finding_id not in ids:
        others = f"Its findings are {listed(ids, 20)}." if ids else "It has no findings."
        raise UsageError(f"the report has no finding {finding_id}. {others}")
    is_its_own = whole.cure and whole.cure.cures == [finding_id]
    finding = whole.findings[ids.index(finding_id)]
    return replace(whole, findings=[finding], cure=whole.cure if is_its_own else None)


def report(options: Namespace) -> int:
    from ..rules.rejudging import judged_again

    saved = storage.load(options.file or cache.latest())
    judged = judged_again(saved)
    shown = _with_only(judged, options.only) if options.only else judged
    delivery = Delivery.checked(options, shown)
    if judged is not saved:
        streams.note(
            "The saved verdicts are not those that its observations support, "
            "so it was judged again."
        )
    return delivery.deliver(shown)


def _show_comparison(options: Namespace, compared: Callable[[], tuple["Differences", int]]) -> int:
    from ..report.render import comparison as comparison_text

    forms = {"json": comparison_text.as_json, "markdown": comparison_text.as_markdown}
    inputs = list(inputs_of(options))
    if options.command == "fleet":
        inputs += standing_baseline()
    outputs = checked_outputs(options.output, Protection(inputs, options.force), forms)
    result, code = compared()
    # A fleet's folder has filled meanwhile.
    protection = Protection([*inputs, *inputs_of(options)], options.force)
    for path, form in outputs.items():
        text = forms[form](result)
        if not attempt(partial(protection.write, path, text, earlier_files.is_report)):
            code = 2
    if options.format == "terminal":
        paint(lambda console: comparison_text.show(result, console))
    else:
        streams.show_document(forms[options.format](result))
    return code


def compare(options: Namespace) -> int:
    from ..report.comparison import compare as compared
    from ..rules.gate import Gate

    gate = Gate(allow_inconclusive=options.allow_inconclusive)
    return _show_comparison(
        options, lambda: compared(options.files, not options.no_redact, options.fail_on, gate.apply)
    )


def fleet(options: Namespace) -> int:
    from ..report.comparison import compare_files
    from .fleet import scan_nodes

    gate, fail_on = read_gate(options, [])

    def compared() -> tuple["Differences", int]:
        with StderrProgress() as progress:
            files = scan_nodes(options, is_thorough(options, fail_on), progress)
        return compare_files(files, not options.no_redact, fail_on, gate.apply)

    return _show_comparison(options, compared)


def explain(options: Namespace) -> int:
    from . import explaining

    return explaining.explain(options.words)


COMMANDS: dict[str, Callable[[Namespace], int]] = {
    "scan": scan,
    "run": run,
    "tune": tune,
    "bisect": bisect,
    "attach": attach,
    "read-profile": read_profile,
    "report": report,
    "compare": compare,
    "fleet": fleet,
    "explain": explain,
}

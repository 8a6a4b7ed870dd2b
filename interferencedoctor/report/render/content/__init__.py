"""The wording of a report, written once for all formats."""

from ....model.report import Report
from ..document import Limits, Section, items
from . import checks, decoding, profile, program, setting, threads, trials


def _on_request(report: Report) -> tuple[str, ...]:
    if report.command == "scan":
        return "Ruled out", "Symbols answered by another package", "Environment"
    if report.watch and report.watch.is_of_caller:
        return "Timeline", "Environment"
    if report.command in ("attach", "read-profile"):
        return ()
    return (
        "Settings tried",
        "Environments tried",
        "Timeline",
        "Costliest lines",
        "Native code",
        "Environment",
    )


def details(report: Report, limits: Limits) -> list[Section]:
    """Return the sections that follow the findings."""
    is_cured = limits.brief and report.cure and report.cure.status == "verified"
    sections = [
        Section("Decoding, before and after", decoding.before_and_after(report, limits)),
        Section("The best settings, side by side", trials.best_few(report)),
        Section("Settings tried", trials.settings_tried(report, limits)),
        Section("Environments tried", trials.environments_tried(report, limits)),
        Section("Settings that break it", items(trials.failed_settings(report), limits.rows)),
        Section("Timeline", program.timeline(report, limits)),
        Section("Costliest lines", program.costliest_lines(report, limits)),
        Section("Native code", program.native_code(report, limits)),
        Section("Threads by pool", threads.by_pool(report, limits)),
        Section("Stacks", program.stacks(report, limits)),
        Section("Profile", profile.top_rows(report, limits)),
        Section("Runs, threads and models in the file", profile.parts(report, limits)),
        Section("Functions, per call", profile.functions(report, limits)),
        Section("Rows that could not be read", profile.unread(report, limits)),
        Section(
            "Symbols answered by another package",
            [] if is_cured else checks.bindings(report, limits),
        ),
        Section("Ruled out", checks.ruled_out(report, limits)),
        Section("Not checked", checks.not_checked(report, limits)),
        Section("Environment", setting.environment(report, limits)),
    ]
    hidden = _on_request(report) if limits.brief else ()
    return [section for section in sections if section.blocks and section.title not in hidden]

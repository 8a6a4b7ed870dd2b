"""Where the examination took place."""

from ....model.host import Host, Runtime
from ....model.report import Report
from ....words import count, listed
from ..document import Block, Fact, Facts, Limits, table
from ..text import joined, line, short_mask


def environment(report: Report, limits: Limits) -> list[Block]:
    """A profile was made elsewhere, so this machine says nothing about it."""
    if report.command == "read-profile":
        return []
    setting, program = report.environment, report.program
    variables = [f"{name}={line(value, 120)}" for name, value in setting.variables.items()]
    facts = {
        "Python": joined(
            setting.version,
            setting.python,
            setting.chosen_because and f"({setting.chosen_because})",
            by=" ",
        ),
        "Program": program and _ending(program.ended, program.exit_code, program.seconds),
        "Host": joined(report.host.name, report.host.system, report.host.processor),
        "CPUs": _cpus(report.host),
        "GPUs": listed(
            [f"{gpu.name} ({gpu.memory_mb:,} MB)" for gpu in report.host.gpus], limits.rows
        ),
        "GPU memory": listed(_contexts(report), limits.rows),
        "Variables": listed(variables, 2 * limits.rows),
        "Doctor": joined(
            report.tool_version,
            report.created,
            f"took {report.seconds:.1f} s",
            report.seed and f"seed {report.seed}",
        ),
    }
    libraries = [
        (
            library.name,
            joined(library.package, library.version, by=" "),
            "" if library.threads is None else str(library.threads),
            ", ".join(library.blas),
            library.detail if limits.roomy else "",
        )
        for library in setting.libraries
    ]
    return [
        Facts([Fact(label, text) for label, text in facts.items() if text]),
        *table(("Library", "Version", ">Threads", "BLAS", "Detail"), libraries, 2 * limits.rows),
        *table(
            ("Runtime", "Kind", ">Threads", "Loaded by"),
            [*map(_runtime, setting.runtimes)],
            2 * limits.rows,
        ),
    ]


def _contexts(report: Report) -> list[str]:
    """Of a scan, which has no timeline."""
    changes = (
        each for each in report.changes if each.kind == "device" and report.command == "scan"
    )
    return [f"{each.step} takes it to {each.after} MB on GPU {each.subject}" for each in changes]


def _ending(ended: str, exit_code: int | None, seconds: float) -> str:
    return joined(
        ended or (exit_code is not None and f"exit code {exit_code}"),
        f"watched for {seconds:.1f} s",
        by="; ",
    )


def _cpus(host: Host) -> str:
    return joined(
        f"{host.cpus} usable ({short_mask(host.mask)}) of {host.online_cpus} online",
        host.cpuset == host.mask and host.cpus < host.online_cpus and "by its cpuset",
        host.cores and count(host.cores, "core"),
        f"quota {count(round(host.quota, 2), 'CPU')}" if host.quota else "no quota",
        host.load is not None and f"load {host.load:.2f}",
    )


def _runtime(runtime: Runtime) -> tuple[str, ...]:
    kind = {"gomp": "GNU OpenMP", "kmp": "Intel/LLVM OpenMP", "openblas": "OpenBLAS"}.get(
        runtime.kind, runtime.kind.upper()
    )
    return (
        runtime.file,
        joined(kind, runtime.version, runtime.layer and f"({runtime.layer})", by=" "),
        "" if runtime.threads is None else str(runtime.threads),
        listed(runtime.loaded_by, 4) or runtime.package or "",
    )

"""Where the examination took place."""

from ....model.host import Gpu, Host, Runtime
from ....model.report import Report
from ....words import count, listed
from ..document import Block, Fact, Facts, Limits, table
from ..text import joined, line, short_mask


def environment(report: Report, limits: Limits) -> list[Block]:
    """Describe the machine, the interpreter, and the libraries with their runtimes."""
    if report.command == "read-profile":
        return []  # a profile was made elsewhere, so this machine says nothing about it
    setting, program = report.environment, report.program
    why = f"({setting.chosen_because})" if setting.chosen_because else ""
    ending = _ending(program.ended, program.exit_code, program.seconds) if program else ""
    seed = f"seed {report.seed}" if report.seed else ""
    variables = [f"{name}={line(value, 120)}" for name, value in setting.variables.items()]
    facts = {
        "Python": joined(setting.version, setting.python, why, by=" "),
        "Program": ending,
        "Host": joined(report.host.name, report.host.system, report.host.processor),
        "CPUs": _cpus(report.host),
        "GPUs": listed([_gpu(gpu) for gpu in report.host.gpus], limits.rows),
        "GPU memory": listed(_contexts(report), limits.rows),
        "Variables": listed(variables, 2 * limits.rows),
        "Doctor": joined(report.tool_version, report.created, f"took {report.seconds:.1f} s", seed),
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


def _gpu(gpu: Gpu) -> str:
    memory = "memory unknown" if gpu.memory_mb is None else f"{gpu.memory_mb:,} MB"
    return f"{gpu.name or f'GPU {gpu.number}'} ({memory})"


def _contexts(report: Report) -> list[str]:
    """Say how much GPU memory each step of a scan took. Other commands have a timeline for it."""
    if report.command != "scan":
        return []
    return [
        f"{change.step} takes it to {change.after} MB on GPU {change.subject}"
        for change in report.changes
        if change.kind == "device"
    ]


def _ending(ended: str, exit_code: int | None, seconds: float) -> str:
    if not ended and exit_code is not None:
        ended = f"exit code {exit_code}"
    return joined(ended, f"watched for {seconds:.1f} s", by="; ")


def _cpus(host: Host) -> str:
    parts = [f"{host.cpus} usable ({short_mask(host.mask)}) of {host.online_cpus} online"]
    if host.cpuset == host.mask and host.cpus < host.online_cpus:
        parts.append("by its cpuset")
    if host.cores:
        parts.append(count(host.cores, "core"))
    parts.append(f"quota {count(round(host.quota, 2), 'CPU')}" if host.quota else "no quota")
    if host.load is not None:
        parts.append(f"load {host.load:.2f}")
    return ", ".join(parts)


def _runtime(runtime: Runtime) -> tuple[str, ...]:
    titles = {
        "gomp": "GNU OpenMP",
        "kmp": "Intel/LLVM OpenMP",
        "vcomp": "Microsoft OpenMP",
        "openblas": "OpenBLAS",
    }
    kind = titles.get(runtime.kind, runtime.kind.upper())
    layer = f"({runtime.layer})" if runtime.layer else ""
    return (
        runtime.file,
        joined(kind, runtime.version, layer, by=" "),
        "" if runtime.threads is None else str(runtime.threads),
        listed(runtime.loaded_by, 4) or runtime.package or "",
    )

"""The commands and their options."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__
from ..errors import UsageError, suggestion
from .splitting import split_program, split_text

SUMMARIES = {
    "scan": "diagnose an environment",
    "run": "diagnose your own program or command, unmodified",
    "tune": "find the settings under which a program is fastest, by trial",
    "bisect": "find the package version that made a program slow or broke it",
    "attach": "diagnose a live process, without changing it",
    "read-profile": "check another profiler's table against the clock",
    "report": "render a saved report again",
    "compare": "show what differs between machines, images or versions",
    "fleet": "scan every node of a Ray cluster, and compare them",
    "explain": "say what an error message or a mechanism means, and what cures it",
}
_EXITS = (
    "Exit status: 0 nothing at or above --fail-on, 1 a finding, 2 bad usage or input, "
    "3 could not tell."
)
_VERBOSE = "log what the doctor is doing; twice, also each worker's commands"
_ALLOW_INCONCLUSIVE = 'exit 0, not 3, for a report that says "could not tell"'
_TAKE_A_PROGRAM = ("run", "tune", "bisect")


class _Parser(argparse.ArgumentParser):
    """A parser that raises a one-line error instead of printing the usage."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(allow_abbrev=False, **keywords)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def _number(kind: type[int] | type[float], least: float, most: float) -> Callable[[str], float]:
    def convert(text: str) -> float:
        try:
            if least <= kind(text) <= most:
                return kind(text)
        except ValueError:
            pass
        what = "whole number" if kind is int else "number"
        raise argparse.ArgumentTypeError(f"{text!r} is not a {what} from {least} to {most}")

    return convert


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None


def _values(text: str) -> tuple[str, list[str]]:
    name, _, listed = text.partition("=")
    values = [value.strip() for value in listed.split(",")]
    if not name.isidentifier() or not all(values):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=A,B,C")
    return name, list(dict.fromkeys(values))


_seconds = _number(float, 0.001, 1_000_000)


def _python(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--python", metavar="PATH", help="the interpreter to examine, or its environment's folder"
    )


def _repro(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--repro", type=Path, metavar="DIR", help="write a standalone script for each finding"
    )


def _format(add: Callable[..., object]) -> None:
    add(
        "--format",
        choices=("terminal", "json", "markdown"),
        default="terminal",
        help="what goes to stdout",
    )
    add(
        "--force",
        action="store_true",
        help="replace an output file that is not the doctor's, or was edited since",
    )
    add("--no-redact", action="store_true", help="keep user and host names, paths and secrets")


def _output(add: Callable[..., object], kinds: str) -> None:
    add(
        "--output",
        "-o",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help=f"also write {kinds}; repeatable",
    )


def _reporting(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the report").add_argument
    _format(add)
    add(
        "--details",
        action="store_true",
        help="also show every fix and note, what was ruled out, and the environment",
    )
    _output(add, ".json, .md, .html or .xml (JUnit)")
    add(
        "--fixes",
        type=Path,
        metavar="FILE",
        help="write the verified fixes: .sh, .env, Dockerfile, .yaml, .py or .txt",
    )
    add(
        "--fixes-format",
        choices=(
            "shell",
            "powershell",
            "dotenv",
            "dockerfile",
            "kubernetes",
            "python",
            "requirements",
        ),
        help="the form of --fixes, where its name does not say",
    )
    _gate(parser)


def _gate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "the gate", "Also read from [tool.interference-doctor] in pyproject.toml."
    ).add_argument
    add(
        "--fail-on",
        choices=("error", "warning", "never"),
        help="the least severity that exits 1 (default: error)",
    )
    add(
        "--baseline",
        type=Path,
        metavar="FILE",
        help="fail only on findings that are new or clearly worse than there",
    )
    add(
        "--ignore",
        action="append",
        default=[],
        metavar="ID",
        help="accept a finding, like affinity:tvm; repeatable",
    )
    add("--allow-inconclusive", action="store_true", help=_ALLOW_INCONCLUSIVE)


def _what_to_scan(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "libraries",
        nargs="*",
        metavar="LIB",
        help="import, package or runtime names (default: every known library)",
    )
    _python(parser)
    depth = parser.add_mutually_exclusive_group().add_argument
    depth("--quick", action="store_true", help="read state only, and time nothing")
    depth(
        "--thorough",
        action="store_true",
        help="confirm and cure the warnings too, as --fail-on warning does",
    )
    add(
        "--all",
        action="store_true",
        help="also examine every installed package that has native code",
    )
    add(
        "--probe",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="your own library or workload",
    )
    add(
        "--workers",
        type=_number(int, 1, 100_000),
        metavar="N",
        help="worker processes in your deployment",
    )
    add(
        "--budget",
        type=_seconds,
        metavar="SECONDS",
        help="try the likeliest faults first, and stop after this long",
    )


def _scan(parser: argparse.ArgumentParser) -> None:
    _what_to_scan(parser)
    add = parser.add_argument
    add("--list", action="store_true", help="show what would be examined, without importing it")
    add(
        "--timeout",
        type=_seconds,
        default=60,
        metavar="SECONDS",
        help="the longest that one step may take (60)",
    )
    add("--video", type=Path, metavar="FILE", help="decode this video, not a generated one")
    add("--image", type=Path, metavar="FILE", help="decode this image, not a generated one")
    add(
        "--seed",
        type=_number(int, 0, 2**63 - 1),
        metavar="N",
        help="repeat an earlier scan's order of turns",
    )
    _repro(parser)
    _reporting(parser)


def _program(parser: argparse.ArgumentParser, budget: float | None = None) -> None:
    parser.set_defaults(objective="time", vary=[])
    parser.usage = "%(prog)s [OPTION ...] (SCRIPT | NOTEBOOK | -m MODULE | [--] COMMAND) [ARG ...]"
    add = parser.add_argument
    _python(parser)
    add(
        "--own",
        action="append",
        default=[],
        metavar="PACKAGE",
        help="an installed package that is your own code",
    )
    add(
        "--load",
        metavar="COMMAND",
        help="for a server: run this client once it is up, and then stop it",
    )
    add("--duration", type=_seconds, metavar="SECONDS", help="stop the program after this long")
    add(
        "--hang-after",
        type=_seconds,
        metavar="SECONDS",
        help="end the program once it has hung for this long",
    )
    add = parser.add_argument_group("comparing runs").add_argument
    add("--in-place", action="store_true", help="let trials write to the real files")
    add(
        "--metric",
        type=_pattern,
        metavar="REGEX",
        help="compare this figure in the output, not the time",
    )
    add("--higher-is-better", action="store_true", help="the figure is a rate or a score")
    add("--check", metavar="COMMAND", help="must exit with 0 after each run, or the run has failed")
    add(
        "--probe",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="more knobs to try; repeatable",
    )
    add(
        "--budget",
        type=_seconds,
        default=budget,
        metavar="SECONDS",
        help=f"for the whole command, if it makes trials ({budget or 300:g})",
    )


def _run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--verify", action="store_true", help="try the fixes, which runs the program several times"
    )
    _program(parser)
    _repro(parser)
    _reporting(parser)


def _tune(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(verify=True)
    _program(parser)
    add = parser.add_argument_group("the search").add_argument
    add(
        "--objective",
        choices=("time", "cpu", "memory"),
        default="time",
        help="what to make smallest, at no loss of speed (time)",
    )
    add(
        "--vary",
        type=_values,
        action="append",
        default=[],
        metavar="NAME=A,B,C",
        help="also try these for {NAME} in the command, or else for that variable; repeatable",
    )
    _reporting(parser)


def _bisect(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(verify=True)
    add = parser.add_argument
    add(
        "--good",
        required=True,
        metavar="ENV",
        help="an environment, a requirements or freeze file, or a saved report",
    )
    add(
        "--bad",
        required=True,
        metavar="ENV",
        help="the same, for where the program fails or is slower",
    )
    add(
        "--releases",
        action="store_true",
        help="go on to the first bad release of the guilty package",
    )
    _program(parser, budget=3600)  # it installs a great deal
    _repro(parser)
    _reporting(parser)


def _attach(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "pid", type=_number(int, 1, 2**31 - 1), metavar="PID", help="its children are watched too"
    )
    parser.add_argument(
        "--duration", type=_seconds, default=3.0, metavar="SECONDS", help="how long to watch (3)"
    )
    _reporting(parser)


def _read_profile(parser: argparse.ArgumentParser) -> None:
    formats = (
        "RKNN eval_perf, mvNCProfile, line_profiler, or a Chrome trace of ONNX Runtime or PyTorch"
    )
    parser.add_argument("file", type=Path, metavar="FILE", help=formats)
    parser.add_argument(
        "--wall", metavar="TIME", help="what the clock said for the same work, like 263ms"
    )
    _reporting(parser)


def _report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, nargs="?", metavar="FILE", help="a JSON report (default: the latest)"
    )
    parser.add_argument(
        "--only", metavar="ID", help="give one finding, like affinity:tvm, as a complete bug report"
    )
    _repro(parser)
    _reporting(parser)


def _compare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", type=Path, nargs="+", metavar="FILE", help="JSON reports, or folders of them")
    _format(add)
    _output(add, ".json or .md")
    add("--fail-on", choices=("error", "warning", "never"), default="never",
        help="exit 1 if any report has such a finding (default: never)")  # fmt: skip
    add("--allow-inconclusive", action="store_true", help=_ALLOW_INCONCLUSIVE)


def _fleet(parser: argparse.ArgumentParser) -> None:
    _what_to_scan(parser)
    add = parser.add_argument
    add(
        "--address",
        metavar="ADDRESS",
        help="of the cluster, as ray.init takes it (default: the running one)",
    )
    add(
        "--folder",
        type=Path,
        default=Path("fleet"),
        metavar="DIR",
        help="for the reports; a rerun adds to it (fleet)",
    )
    add(
        "--num-cpus",
        type=_number(float, 0, 100_000),
        default=1,
        metavar="N",
        help="as your own tasks ask for (1)",
    )
    add(
        "--runtime-env",
        type=Path,
        metavar="FILE",
        help="the runtime_env of your own jobs, as YAML or JSON",
    )
    add(
        "--node-timeout",
        type=_seconds,
        default=900,
        metavar="SECONDS",
        help="the longest that a node may take (900)",
    )
    _format(add)
    _output(add, ".json or .md")
    _gate(parser)


def _explain(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--verbose] [TEXT ... | - | MECHANISM]"
    parser.epilog = "Exit status: 0 explained, 2 bad usage or input, 3 no known message."
    parser.add_argument(
        "words",
        nargs="*",
        metavar="TEXT",
        help="an error or a whole traceback, or - to read it from stdin; "
        "or a mechanism or a finding's id; none lists the mechanisms",
    )


def parsers() -> tuple[_Parser, dict[str, _Parser]]:
    """Return the top parser, and the parser of each command by its name."""
    about = (
        "Finds which native library slows, hangs or crashes which in a Python process, "
        "and proves a cure."
    )
    top = _Parser(prog="interference-doctor", description=about, epilog=_EXITS)
    top.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = top.add_subparsers(dest="command", metavar="COMMAND", required=True)
    fillers = (
        _scan,
        _run,
        _tune,
        _bisect,
        _attach,
        _read_profile,
        _report,
        _compare,
        _fleet,
        _explain,
    )
    by_command = {}
    for (name, summary), fill in zip(SUMMARIES.items(), fillers):
        parser = commands.add_parser(name, help=summary, description=summary)
        fill(parser)
        parser.add_argument("--verbose", "-v", action="count", default=0, help=_VERBOSE)
        by_command[name] = parser
    return top, by_command


def _check_program(parser: _Parser, options: argparse.Namespace) -> None:
    if options.program in ([], ["-m"], ["-c"], [""]):
        parser.error(f"{options.command} needs a SCRIPT, -m MODULE or a COMMAND")
    if options.higher_is_better and not options.metric:
        parser.error("--higher-is-better needs --metric")
    if options.in_place and not options.verify:
        parser.error("--in-place needs --verify: a plain run always uses the real files")
    if options.load and options.duration:
        parser.error("--load stops the server when the client is done, so it takes no --duration")
    if options.command == "tune" and options.duration and not options.metric:
        parser.error("with --duration every run takes the same time, so tune needs --metric")
    if options.duration and options.objective == "cpu":
        parser.error("with --duration runs do unequal work, so their CPU times cannot be compared")
    if len(dict(options.vary)) < len(options.vary):
        parser.error("give all the values of a name in one --vary")
    if any(f"{{{name}}}" in options.program[0] for name, _ in options.vary):
        parser.error("--vary changes a program's arguments, and not which program is run")


def parse(words: list[str]) -> argparse.Namespace:
    top, by_command = parsers()
    names = ", ".join(by_command)
    if not words:
        raise UsageError(f"name a command: {names}. Start with `{top.prog} scan`.")
    if words[1:] and words[0] in ("-v", "-vv", "--verbose"):
        words = [words[1], words[0], *words[2:]]
    command, rest = words[0], words[1:]
    if command.startswith("-"):
        return top.parse_args(words)
    if command not in by_command:
        hint = suggestion(command, by_command)
        raise UsageError(f"unknown command {command!r}; the commands are {names}.{hint}")
    parser = by_command[command]
    program: list[str] = []
    if command in _TAKE_A_PROGRAM:
        rest, program = split_program(rest)
    text: list[str] = []
    if command == "explain":
        rest, text = split_text(rest)
    options, unknown = parser.parse_known_intermixed_args(
        rest, argparse.Namespace(command=command, program=program)
    )
    if unknown:
        known = (
            word.strip("[],") for word in parser.format_help().split() if word.startswith("--")
        )
        hint = suggestion(unknown[0].partition("=")[0], known) or f" See `{parser.prog} --help`."
        raise UsageError(f"{command} does not take {unknown[0]!r}.{hint}")
    if command in _TAKE_A_PROGRAM:
        _check_program(parser, options)
    if command == "explain":
        options.words = text
    return options

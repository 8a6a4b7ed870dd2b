"""Reads PyTorch's `key_averages().table()`. A row is an operator, with its self time."""

import re

from msgspec.structs import replace

from ..errors import UsageError
from ..model.profile import Profile, Row
from .columns import row_pattern
from .gpu_rows import is_driver_call, side_on_cpu
from .layers import LayerTable, Section, fall_short
from .quantities import COUNT, calls, number, percentage, unit_ms

_SHARE = r"(?:[\d.,]+ ?%|nan%|0)"
_TIME = r"\d[\d.,]* ?(?:us|ms|s)"
_MEMORY = r"-?[\d.,]+ [KMG]?[bB]"
_DEVICE = r"(?!CPU)[A-Z]+"  # such as CUDA or XPU
_COLUMNS = {
    "Name": r"(?P<name>.+?)",
    r"Self CPU (?:total )?%": rf"(?P<cpu_share>{_SHARE})",
    "Self CPU Mem": _MEMORY,
    r"Self CPU(?: total)?": rf"(?P<cpu>{_TIME})",
    "CPU total %": _SHARE,
    "CPU total": rf"(?P<all_cpu>{_TIME})",
    "CPU time avg": _TIME,
    "CPU Mem": _MEMORY,
    rf"Self {_DEVICE} %": rf"(?P<gpu_share>{_SHARE})",
    rf"Self {_DEVICE} Mem": _MEMORY,
    rf"Self {_DEVICE}": rf"(?P<gpu>{_TIME})",
    rf"{_DEVICE} total %": _SHARE,
    rf"{_DEVICE} total": _TIME,
    rf"{_DEVICE} time avg": _TIME,
    rf"{_DEVICE} Mem": _MEMORY,
    r"(?:#|Number) of Calls": rf"(?P<calls>{COUNT})",
}
# A row with all its columns, which can be read without a header.
_WHOLE_ROW = re.compile(
    rf" (?P<name>.+?) (?P<cpu_share>{_SHARE}) (?P<cpu>{_TIME}) "
    rf"{_SHARE} (?P<all_cpu>{_TIME}) {_TIME}"
    rf"(?: (?P<gpu>{_TIME}) (?P<gpu_share>{_SHARE}) {_TIME} {_TIME}| {_SHARE} {_TIME} {_TIME})?"
    rf"(?: {_MEMORY})* (?P<calls>{COUNT})(?: (?![KMG]?[bB]\b|us\b|ms\b|s\b|%).*)?"
)
_HEADER = re.compile(
    r"Name (?:Overload Name |\.\.\. )?(?:Self [A-Z]{3,}|[A-Z]{3,} (?:total|time))\b"
)
_TOTAL = re.compile(rf"Self (\w+) time total: ({_TIME})")
_KERNEL = "kernel"
_OPERATOR = re.compile(r"\w+::\w+")
# An older footer, and a frame of `with_stack`.
_OTHER = re.compile(r"CUDA time total: |.*\(\d+\): \S+$")
_OPERATORS_COVER = 0.9  # of the kernels' time; with less, the table lacks the rows that launch them


def _ms(time: str) -> float:
    """Parse a time. PyTorch prints three decimals, so a lone comma is a decimal point."""
    figure = time.rstrip(" ums")
    plain = figure if "." in figure else figure.replace(",", ".")
    return number(plain) * unit_ms(time[len(figure) :])


class TorchTable(LayerTable):
    FORMAT = "PyTorch table"
    SIGN = re.compile(
        rf"{_HEADER.pattern}|Self CPU time total: |.{{1,300}}% {_TIME} {_SHARE} {_TIME} {_TIME} "
    )
    layout = _WHOLE_ROW

    def take(self, line: str) -> bool:
        if total := _TOTAL.fullmatch(line):
            self.add_total(_ms(total[2]), "cpu" if total[1] == "CPU" else "gpu")
        elif _HEADER.match(line):
            self._take_header(line)
        elif row := self.layout.fullmatch(f" {line}") or _WHOLE_ROW.fullmatch(f" {line}"):
            self._add(row.groupdict())
        else:
            return bool(_OTHER.match(line))
        return True

    def _take_header(self, line: str) -> None:
        self.add_header()
        self.layout = row_pattern(line, _COLUMNS, others=r"(?: \S+){0,%d}?")
        if not {"cpu", "gpu", "cpu_share", "gpu_share"} & set(self.layout.groupindex):
            raise UsageError(
                "this PyTorch table has no column of self time, such as Self CPU. "
                "The other columns count an operator again in each of its callers"
            )

    def _add(self, cells: dict[str, str]) -> None:
        name = cells["name"]
        row = Row(name=name, ms=0, calls=calls(cells.get("calls")), side=side_on_cpu(name))
        on_cpu = cells.get("all_cpu") or cells.get("cpu")
        if on_cpu:
            is_kernel = not _ms(on_cpu)
        elif cells.get("cpu_share"):
            is_kernel = not percentage(cells["cpu_share"])
        else:
            is_kernel = not _OPERATOR.fullmatch(name)
        if not is_kernel and (cells.get("cpu") or cells.get("cpu_share")):
            is_label = "::" not in name and not is_driver_call(name) and row.side == "cpu"
            self._add_time(replace(row, scope=is_label), cells, "cpu")
        # The GPU time of a wait or of overhead repeats that of the operator around it.
        if row.side == "cpu" or is_driver_call(name):
            self._add_time(
                replace(row, side="gpu", kind=_KERNEL if is_kernel else ""), cells, "gpu"
            )

    def _add_time(self, row: Row, cells: dict[str, str], side: str) -> None:
        """Add a row with its time on one side, or its percentage if the table has only that."""
        percent = percentage(cells.get(f"{side}_share"))
        figure = _ms(cells[side]) if cells.get(side) else percent
        if side == "gpu" and not figure:
            return
        self.add_row(replace(row, ms=figure))
        if cells.get(side):
            self.sections[-1].note_share(percent, figure, side)
        else:
            self.sections[-1].in_percent.add(side)

    def profile_of(self, section: Section) -> Profile:
        """Return a table's profile, with its stated totals: it may show only its first rows."""
        on_cpu = _timed([row for row in section.rows if row.side != "gpu"], section, "cpu")
        on_gpu = _timed([row for row in section.rows if row.side == "gpu"], section, "gpu")
        on_gpu = _counted_once(on_gpu, labels={row.name for row in on_cpu})
        cpu_ms = _total(on_cpu, section, "cpu")
        gpu_ms = _total(on_gpu, section, "gpu")
        no_work_ms = sum(row.ms for row in on_cpu if row.side != "cpu")
        steps = [row.calls for row in on_cpu if row.name.startswith("ProfilerStep")]
        is_cut = fall_short(on_cpu, cpu_ms) or fall_short(on_gpu, gpu_ms)
        return replace(
            self.profile,
            rows=on_cpu + on_gpu,
            row_count=len(on_cpu + on_gpu),
            total_ms=max(cpu_ms, gpu_ms),
            sums_all_rows=bool(section.totals or section.shares),
            excerpt=self.profile.excerpt or is_cut,
            gpu_ms=gpu_ms,
            cpu_ms=max(0, cpu_ms - no_work_ms) if gpu_ms or no_work_ms else 0,
            runs=max([1, *steps]),
        )


def _total(rows: list[Row], section: Section, side: str) -> float:
    return section.totals.get(side) or max(section.total(side) or 0, sum(row.ms for row in rows))


def _timed(rows: list[Row], section: Section, side: str) -> list[Row]:
    """Turn the percentages of a table that lacks a side's times into times."""
    if side not in section.in_percent:
        return rows
    if side not in section.totals:
        raise UsageError("this PyTorch table has only percentages: paste the totals under it too")
    return [replace(row, ms=row.ms * section.totals[side] / 100) for row in rows]


def _counted_once(rows: list[Row], labels: set[str]) -> list[Row]:
    """Return the GPU rows of either the operators or the kernels.

    A kernel's time stands twice: in its own row, and in that of the operator which launched it.
    """
    operators = [row for row in rows if not row.kind]
    kernels = [replace(row, kind="") for row in rows if row.kind and row.name not in labels]
    operators_ms = sum(row.ms for row in operators)
    kernels_ms = sum(row.ms for row in kernels)
    return operators if operators_ms >= _OPERATORS_COVER * kernels_ms else kernels

"""Reads PyTorch's `key_averages().table()`. A row is an operator, with its self time."""

import re

from msgspec.structs import replace

from ..model.profile import Profile, Row, Side
from .chrome_trace import WAITS
from .layers import LayerTable, Section
from .quantities import number, unit_ms

_SHARE = r"(?:[\d.,]+ ?%|nan%|0)"
_TIME = r"\d[\d.,]* ?(?:us|ms|s)"
_ROW = re.compile(
    rf"(?P<name>.+?) (?P<share>{_SHARE}) (?P<cpu>{_TIME}) {_SHARE} (?P<all_cpu>{_TIME}) {_TIME}"
    rf"(?: (?P<gpu>{_TIME}) {_SHARE} {_TIME} {_TIME}| {_SHARE} {_TIME} {_TIME})?"
    r"(?: -?[\d.,]+ [KMG]?[bB])* (?P<calls>\d{1,12})(?: (?![KMG]?[bB]\b|us\b|ms\b|s\b|%).*)?"
)
_HEADER = re.compile(r"Name Self CPU ")
_TOTAL = re.compile(rf"Self (\w+) time total: ({_TIME})")
_KERNEL = "kernel"
_DRIVER = re.compile(r"(?:cuda|cu|hip)[A-Z]\w+")
# An older footer, and a frame of `with_stack`.
_OTHER = re.compile(r"CUDA time total: |.*\(\d+\): \S+$")
_LEAST_PERCENT = 1  # a smaller share is too rounded to give the total by
_OPERATORS_COVER = 0.9  # of the kernels' time; with less, the table lacks the rows that launch them


def _ms(time: str) -> float:
    """Parse a time. PyTorch never groups thousands, so a comma is a decimal point."""
    figure = time.rstrip(" ums")
    return number(figure.replace(",", ".")) * unit_ms(time[len(figure) :])


class TorchTable(LayerTable):
    FORMAT = "PyTorch table"
    SIGN = re.compile(
        rf"{_HEADER.pattern}|Self CPU time total: |.{{1,300}}% {_TIME} {_SHARE} {_TIME} {_TIME} "
    )

    def take(self, line: str) -> bool:
        row = _ROW.fullmatch(line) if "%" in line else None
        if row:
            self._add(row)
        elif total := _TOTAL.fullmatch(line):
            self.add_total(_ms(total[2]), "cpu" if total[1] == "CPU" else "gpu")
        elif _HEADER.match(line):
            self.add_header()
        else:
            return bool(_OTHER.match(line))
        return True

    def _add(self, found: re.Match[str]) -> None:
        name = found["name"]
        is_driver = _DRIVER.fullmatch(name)
        row = Row(
            name=name,
            ms=_ms(found["cpu"]),
            calls=int(found["calls"]),
            scope="::" not in name and not is_driver,
        )
        is_kernel = not _ms(found["all_cpu"])
        if not is_kernel:
            side: Side = "wait" if is_driver and WAITS.search(name) else "cpu"
            self.add_row(replace(row, side=side))
        gpu_ms = _ms(found["gpu"]) if found["gpu"] else 0
        if gpu_ms:
            kind = _KERNEL if is_kernel else ""
            self.add_row(replace(row, ms=gpu_ms, side="gpu", scope=False, kind=kind))
        share = number(found["share"].rstrip(" %").replace("nan", "0"))
        if share >= _LEAST_PERCENT and not self.sections[-1].implied_ms:
            self.sections[-1].implied_ms = 100 * row.ms / share

    def profile_of(self, section: Section) -> Profile:
        """Return a table's profile, with its stated totals: it may show only its first rows."""
        on_cpu = [row for row in section.rows if row.side != "gpu"]
        on_gpu = [row for row in section.rows if row.side == "gpu"]
        on_gpu = _counted_once(on_gpu, labels={row.name for row in on_cpu})
        cpu_ms = section.totals.get("cpu") or max(section.implied_ms, sum(row.ms for row in on_cpu))
        gpu_ms = section.totals.get("gpu") or sum(row.ms for row in on_gpu)
        waits_ms = sum(row.ms for row in on_cpu if row.side == "wait")
        steps = [row.calls for row in on_cpu if row.name.startswith("ProfilerStep")]
        return replace(
            self.profile,
            rows=on_cpu + on_gpu,
            row_count=len(on_cpu + on_gpu),
            total_ms=max(cpu_ms, gpu_ms),
            gpu_ms=gpu_ms,
            cpu_ms=max(0, cpu_ms - waits_ms) if gpu_ms else 0,
            runs=max([1, *steps]),
        )


def _counted_once(rows: list[Row], labels: set[str]) -> list[Row]:
    """Return the GPU rows of either the operators or the kernels.

    A kernel's time stands twice: in its own row, and in that of the operator which launched it.
    """
    operators = [row for row in rows if not row.kind]
    kernels = [replace(row, kind="") for row in rows if row.kind and row.name not in labels]
    operators_ms = sum(row.ms for row in operators)
    kernels_ms = sum(row.ms for row in kernels)
    return operators if operators_ms >= _OPERATORS_COVER * kernels_ms else kernels

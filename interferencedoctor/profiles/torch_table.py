"""The table of PyTorch's `key_averages().table()`. A row is an operator, with the time of its own."""

import re

from msgspec.structs import replace

from ..model.profile import Profile, Row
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
_OTHER = re.compile(
    r"CUDA time total: |.*\(\d+\): \S+$"
)  # an older footer, and a frame of `with_stack`


def _ms(time: str) -> float:
    """PyTorch never groups thousands, and always gives three decimals."""
    figure = time.rstrip(" ums")
    return number(figure.replace(",", ".")) * unit_ms(time[len(figure) :])


class TorchTable(LayerTable):
    FORMAT = "PyTorch table"
    SIGN = re.compile(
        rf"{_HEADER.pattern}|Self CPU time total: |.{{1,300}}% {_TIME} {_SHARE} {_TIME} {_TIME} "
    )

    def take(self, line: str) -> bool:
        if row := "%" in line and _ROW.fullmatch(line):
            self._add(row)
        elif total := _TOTAL.fullmatch(line):
            self.add_total(_ms(total[2]), "cpu" if total[1] == "CPU" else "gpu")
        elif _HEADER.match(line):
            self.add_header()
        else:
            return bool(_OTHER.match(line))
        return True

    def _add(self, found: re.Match[str]) -> None:
        name, is_driver = found["name"], _DRIVER.fullmatch(found["name"])
        row = Row(
            name=name,
            ms=_ms(found["cpu"]),
            calls=int(found["calls"]),
            scope="::" not in name and not is_driver,
        )
        is_kernel = not _ms(found["all_cpu"])
        if not is_kernel:
            self.add_row(replace(row, side="wait") if is_driver and WAITS.search(name) else row)
        if found["gpu"] and _ms(found["gpu"]):
            self.add_row(
                replace(
                    row, ms=_ms(found["gpu"]), side="gpu", scope=False, kind=_KERNEL * is_kernel
                )
            )
        share = number(found["share"].rstrip(" %").replace("nan", "0"))
        if share >= 1 and not self.sections[-1].implied_ms:
            self.sections[-1].implied_ms = 100 * row.ms / share

    def profile_of(self, section: Section) -> Profile:
        """The table may show only its first rows, so shares are of its totals."""
        on_cpu = [row for row in section.rows if row.side != "gpu"]
        on_gpu = _counted_once(
            [row for row in section.rows if row.side == "gpu"], {row.name for row in on_cpu}
        )
        cpu_ms = section.totals.get("cpu") or max(section.implied_ms, sum(row.ms for row in on_cpu))
        gpu_ms = section.totals.get("gpu") or sum(row.ms for row in on_gpu)
        waits_ms = sum(row.ms for row in on_cpu if row.side == "wait")
        return replace(
            self.profile,
            rows=on_cpu + on_gpu,
            row_count=len(on_cpu + on_gpu),
            total_ms=max(cpu_ms, gpu_ms),
            gpu_ms=gpu_ms,
            cpu_ms=max(0, cpu_ms - waits_ms) if gpu_ms else 0,
            runs=max([1, *(row.calls for row in on_cpu if row.name.startswith("ProfilerStep"))]),
        )


def _counted_once(rows: list[Row], labels: set[str]) -> list[Row]:
    """A kernel's time stands twice: in its own row, and in that of the operator which launched it."""
    operators = [row for row in rows if not row.kind]
    kernels = [replace(row, kind="") for row in rows if row.kind and row.name not in labels]
    return (
        operators
        if sum(row.ms for row in operators) >= 0.9 * sum(row.ms for row in kernels)
        else kernels
    )

"""Reads mvNCProfile's table, for the Neural Compute Stick: index, name, MFLOPs, bandwidth, time."""

import re

from ..model.profile import Row
from .layers import LayerTable, kind_of
from .quantities import NUMBER, number, unit_ms

_ROW = re.compile(rf"(\d{{1,9}}) (\S+) ({NUMBER}) ({NUMBER}|inf|nan) ({NUMBER})")
# A figure that fills its column touches the one before.
# The work and the bandwidth have one decimal, the time three.
_TOUCHING = re.compile(
    r"(\d{1,9}) (\S+) (\d+\.\d)(?: |(?=\d{5}))(\d+\.\d|inf|nan)(?: |(?=\d{4}))(\d{1,9}\.\d{3})"
)
_HEADER = re.compile(r"(?i)(?:#|Layer) Name MFLOPs .*?(?:\((\w+)\))?")
_TOTAL = re.compile(rf"(?i)Total inference time:? ({NUMBER})(?: ?([a-z]+))?")


class MvncTable(LayerTable):
    FORMAT = "mvNCProfile"
    SIGN = re.compile(
        r"(?i)\d+ \S*[a-z]\S* [\d.,]+ [\d.,]+ \d+[.,]\d+$"
        r"|(?:#|Layer) Name MFLOPs|Total inference time:? \d"
    )
    unit = 1.0

    def take(self, line: str) -> bool:
        if row := _ROW.fullmatch(line) or _TOUCHING.fullmatch(line):
            ms = number(row[5]) * self.unit
            work = number(row[3])
            self.add_row(Row(id=int(row[1]), name=row[2], kind=kind_of(row[2]), ms=ms, work=work))
        elif header := _HEADER.fullmatch(line):
            self.add_header()
            self.unit = unit_ms(header[1])
        elif total := _TOTAL.fullmatch(line):
            figure = number(total[1])
            unit = unit_ms(total[2]) if total[2] else self.unit
            self.add_total(figure * unit)
        else:
            return False
        return True

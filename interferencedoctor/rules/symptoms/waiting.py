"""Sees in a watched program that a line only waits for work that was queued before it."""

import re

from ...model.watch import Hit, Pool
from ..thresholds import BUSY, CALLER_IDLE

_READS = re.compile(
    r"item|tolist|(as)?numpy|cpu|get|device_get|(as)?array|float|int|bool|print"
    r"|.*(sync|ready|host).*"
)
_CHEAP = re.compile(r"append|detach|to|argmax|argmin|max|min|sum|mean|round|squeeze|flatten")


def only_reads(source: str) -> bool:
    """Return whether a statement fetches a result and does little else.

    Only the source can tell: a thread that waits for a GPU spins, as if at work.
    """
    calls = [name for name in re.findall(r"(\w+)\(", source) if not _CHEAP.fullmatch(name)]
    if calls:
        return all(_READS.fullmatch(name) for name in calls)
    return bool(re.search(r"""\.to\(["']cpu""", source))


def awaited_library(pools: list[Pool], libraries: list[str], hit: Hit) -> str | None:
    """Return the library whose queued work a hit only waited for, if there is one.

    Its threads were at that work before the hit began.
    """
    queued = [share for share in hit.shares if share.queued and share.pool < len(pools)]
    own = [share for share in queued if pools[share.pool].owner in libraries]
    asleep = hit.running + hit.waiting <= CALLER_IDLE * hit.seconds
    is_delegated = hit.others >= BUSY * hit.seconds  # other Python threads are the callers
    if not own or not asleep or is_delegated:
        return None
    if sum(share.running for share in own) < BUSY * hit.seconds:
        return None
    return pools[own[0].pool].owner

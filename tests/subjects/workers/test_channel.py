"""A failure of the doctor's own is never taken for a worker's crash or hang."""

import contextlib
import os
import sys

import pytest

from interferencedoctor.platforms.reaper import Reaper
from interferencedoctor.subjects.workers.channel import Channel, Patience


@pytest.mark.parametrize("reader", ["_read_answers", "_read_output"])
def test_a_reader_without_memory_is_no_hang(reader, monkeypatch):
    def run_out(_):
        raise MemoryError

    monkeypatch.setattr(Channel, reader, run_out)
    with contextlib.closing(Reaper()) as reaper:
        channel = Channel(sys.executable, os.environ, reaper, stopped=lambda: False)
        with pytest.raises(MemoryError):
            channel.receive(Patience(asleep=5, busy=5))
        channel.kill()

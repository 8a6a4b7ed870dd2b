"""A tiny process that stands in the doctor's process group, and reports each signal it gets.

Run as `witness.py NUMBER ...`, it writes a zero byte once it is ready, and then one byte for each
of those signals.
"""

import os
import signal
import sys

if __name__ == "__main__":
    os.set_blocking(1, False)
    signal.set_wakeup_fd(1)
    for number in map(int, sys.argv[1:]):
        signal.signal(number, lambda *_: None)
    os.write(1, b"\0")
    sys.stdin.read()

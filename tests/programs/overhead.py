"""Loops that time themselves, for comparing a plain run with one under the doctor. docs/run.md has the figures."""

import inspect
import os
import sys
import time
import timeit

import numpy

values = numpy.random.rand(80000)
result = numpy.empty_like(values)


def native_calls():
    for _ in range(10):
        numpy.sin(values, out=result)


def native_overhead():
    """Against a copy of the loop that is in no file, and so not observed. They take turns, so noise hits both."""
    copy = dict(globals())
    exec(inspect.getsource(native_calls), copy)
    pairs = [[timeit.timeit(loop, number=1) for loop in (native_calls, copy["native_calls"])] for _ in range(250)]
    observed, plain = map(sum, zip(*pairs))
    print(f"{plain / 2.5:.2f} ms a call; observed over unobserved: {observed / plain:.3f}")


def python_function():
    total = 0
    for number in range(3000000):
        total += number * number
    return total


def resident_mb(pid):
    with open(f"/proc/{pid}/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def memory(checkpoints):
    began = time.monotonic()
    for seconds in checkpoints:
        while time.monotonic() < began + seconds:
            numpy.sin(values[:20000], out=result[:20000])
            time.sleep(0.01)
        print(f"{seconds} s: program {resident_mb(os.getpid()):.1f} MB, its parent {resident_mb(os.getppid()):.1f} MB")


started = time.perf_counter()
if sys.argv[1] == "native":
    native_overhead()
elif sys.argv[1] == "function":
    python_function()
elif sys.argv[1] == "module":
    total = 0
    for number in range(300000):
        total += number * number
else:
    memory([30, 300])
print(f"{time.perf_counter() - started:.4f} s")

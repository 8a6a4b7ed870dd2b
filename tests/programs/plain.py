"""Three kinds of plain Python, each of which says how long it took."""

import time


def loop(count):
    checksum = 0
    for number in range(count):  # loop
        checksum ^= number * 31  # loop
    return checksum


def ways(steps):
    return 1 if steps < 2 else ways(steps - 1) + ways(steps - 2)  # ways


def odd(count):
    return sum(number & 1 for number in range(count))  # odd


for work, size in ((loop, 10_000_000), (ways, 32), (odd, 10_000_000)):
    began = time.perf_counter()
    work(size)
    print(work.__name__, time.perf_counter() - began)

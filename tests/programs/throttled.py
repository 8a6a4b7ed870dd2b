"""A small product and a millisecond of Python, in a loop: for running under a CPU quota."""

import numpy

matrix = numpy.random.rand(256, 256)


def bookkeeping():
    total = 0
    for number in range(20000):
        total += number * number
    return total


for _ in range(150):
    product = matrix @ matrix  # trigger
    bookkeeping()

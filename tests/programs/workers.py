"""A spawned worker for each CPU inverts matrices."""

import multiprocessing
import os

import numpy


def invert(seed):
    matrix = numpy.random.RandomState(seed).rand(200, 200)
    for _ in range(120):
        numpy.linalg.inv(matrix)  # trigger


if __name__ == "__main__":
    cpus = len(os.sched_getaffinity(0))
    with multiprocessing.get_context("spawn").Pool(cpus) as pool:
        pool.map(invert, range(cpus))

"""Forked workers multiply matrices, which takes nearly all the time, and convert a few frames."""

import multiprocessing
import os
import sys

import cv2
import numpy

ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 40


def process(seed):
    picture = numpy.full((480, 640, 3), seed, "uint8")
    matrix = numpy.random.RandomState(seed).rand(320, 320)
    for _ in range(ROUNDS):
        cv2.cvtColor(picture, cv2.COLOR_BGR2HSV)
        matrix.dot(matrix)  # costliest


if __name__ == "__main__":
    cpus = len(os.sched_getaffinity(0))
    with multiprocessing.get_context("fork").Pool(cpus) as pool:
        print("ready", flush=True)
        pool.map(process, range(cpus))

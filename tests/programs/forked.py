"""KMeans in the parent, then in a child. `spawn` is healthy."""

import multiprocessing
import sys

import numpy
from sklearn.cluster import KMeans

points = numpy.random.RandomState(0).rand(5000, 8)


def cluster_again():
    KMeans(8, n_init=1, max_iter=5).fit(points)  # stuck


if __name__ == "__main__":
    KMeans(8, n_init=1, max_iter=5).fit(points)  # trigger
    child = (
        multiprocessing.get_context("spawn") if "spawn" in sys.argv else multiprocessing
    ).Process(target=cluster_again)
    child.start()
    print("ready", flush=True)
    child.join()
    sys.exit(child.exitcode)

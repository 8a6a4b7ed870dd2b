"""A parallel call, a sleep and a wait for I/O: each is slow on its own account."""

import subprocess
import time

import numpy

matrix = numpy.ones((900, 900))
for _ in range(5):
    product = matrix @ matrix
    time.sleep(0.08)  # sleeps
    child = subprocess.Popen(["sleep", "0.04"], stdout=subprocess.PIPE)
    child.communicate()

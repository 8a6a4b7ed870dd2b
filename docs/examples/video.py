"""Asks TVM how many threads it has, then converts a video's frames. docs/tutorial.md cures it."""

import time

import cv2
import numpy
import tvm

print("TVM threads:", tvm.runtime.num_threads())

# Stands in for a decoder, so that the example needs no file.
frames = numpy.random.randint(0, 256, (4, 1080, 1920, 3), dtype="uint8")
started = time.perf_counter()
for index in range(200):
    hsv = cv2.cvtColor(frames[index % 4], cv2.COLOR_BGR2HSV)
print(f"{(time.perf_counter() - started) * 1000 / 200:.1f} ms a frame")

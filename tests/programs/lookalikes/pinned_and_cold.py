"""TVM pins the main thread before OpenCV starts its pool, and the first Lab conversion is slow."""

import cv2
import numpy
import tvm

tvm.runtime.num_threads()
frame = numpy.full((1080, 1920, 3), 90, "uint8")
for _ in range(400):
    hsv = cv2.cvtColor(frame, cv2.COLOR_BGR2HSV)
patch = frame[:240, :320].copy()
for _ in range(20):
    lab = cv2.cvtColor(patch, cv2.COLOR_BGR2Lab)

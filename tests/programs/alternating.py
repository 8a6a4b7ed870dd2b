"""NumPy and OpenCV take turns. With `once`, NumPy has a single turn, which is healthy."""

import sys

import cv2
import numpy

frame = numpy.random.randint(0, 256, (1080, 1920, 3), dtype="uint8")
weights = numpy.random.rand(384, 384).astype("float32")
print("ready", flush=True)
for index in range(30000 if "long" in sys.argv else 120):
    if index == 0 or "once" not in sys.argv:
        product = weights @ weights  # trigger
    hsv = cv2.cvtColor(frame, cv2.COLOR_BGR2HSV)  # victim

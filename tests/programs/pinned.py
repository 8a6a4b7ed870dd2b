"""TVM pins the main thread before OpenCV's first call. `warm` calls first, which is healthy."""

import sys
import time

import cv2
import numpy
import tvm

frame = numpy.random.randint(0, 256, (1080, 1920, 3), dtype="uint8")
if "warm" in sys.argv:
    cv2.cvtColor(frame, cv2.COLOR_BGR2HSV)
tvm.runtime.num_threads()  # trigger
print("ready", flush=True)
end = time.monotonic() + (60 if "long" in sys.argv else 0.5)
while time.monotonic() < end:
    hsv = cv2.cvtColor(frame, cv2.COLOR_BGR2HSV)  # victim

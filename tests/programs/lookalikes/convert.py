"""`convert.py Lab` builds OpenCV's colour tables in its first call; `GRAY` needs none."""

import sys

import cv2
import numpy

cv2.setNumThreads(1)
code = getattr(cv2, "COLOR_BGR2" + sys.argv[1])
frame = numpy.full((480, 640, 3), 90, "uint8")
for _ in range(30):
    converted = cv2.cvtColor(frame, code)  # converts

"""A WSGI application that runs OpenCV, NumPy and PyTorch on a picture. PyTorch costs the most."""

import cv2
import numpy
import torch

picture = numpy.random.randint(0, 256, (540, 960, 3), "uint8")
basis = numpy.random.rand(576, 192).astype("float32")
layers = torch.nn.Sequential(
    torch.nn.Linear(192, 1024), torch.nn.GELU(), torch.nn.Linear(1024, 384)
).eval()


def application(environ, start_response):
    small = cv2.resize(cv2.cvtColor(picture, cv2.COLOR_BGR2HSV), (192, 192))
    features = small.reshape(192, 576).astype("float32") @ basis
    with torch.no_grad():
        body = b"%f" % layers(torch.from_numpy(features)).mean()
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]

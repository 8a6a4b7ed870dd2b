"""Programs to tune: `pipelines.py KIND`. `product` and `frames` use one pool, and need nothing."""

import sys

import numpy

random = numpy.random.RandomState(0)


def product():
    matrix = random.rand(1000, 1000).astype("float32")
    for _ in range(40):
        matrix @ matrix


def frames():
    import cv2

    frame = random.randint(0, 256, (1080, 1920, 3), "uint8")
    for _ in range(150):
        cv2.cvtColor(cv2.GaussianBlur(frame, (7, 7), 0), cv2.COLOR_BGR2HSV)


def clusters():
    from sklearn.cluster import KMeans

    points, basis = random.rand(6000, 128), random.rand(128, 24)
    for _ in range(60):
        reduced = points @ basis
        KMeans(16, init=reduced[:16], n_init=1, max_iter=4).fit(reduced)


def detector():
    import cv2
    from sessions import session

    model, frame = session(), random.randint(0, 256, (720, 1280, 3), "uint8")
    for _ in range(250):
        small = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_BGR2HSV), (384, 384))
        model.run(None, {"x": small[:, :, 0].astype("float32")})


globals()[sys.argv[1]]()

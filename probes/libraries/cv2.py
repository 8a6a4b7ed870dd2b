"""OpenCV: its own pool for image operations, and FFmpeg's for video."""

from __future__ import annotations

from typing import Any, Callable

NAME = "cv2"
TITLE = "OpenCV"
PACKAGES = [
    "opencv-python",
    "opencv-python-headless",
    "opencv-contrib-python",
    "opencv-contrib-python-headless",
    "opencv",
]
MEDIA = {"video": "video", "image": "jpeg"}
THREAD_COUNT = {"setter": "cv2.setNumThreads", "getter": "cv2.getNumThreads"}
REMEDIES = [
    {"for": "spin", "env": {"OPENCV_THREAD_POOL_ACTIVE_WAIT_WORKER": "0"}},
    {"for": "threads", "env": {"OPENCV_FOR_THREADS_NUM": "{n}"}},
    {"for": "threads", "code": "import cv2\ncv2.setNumThreads({n})"},
]
EXAMPLES = {
    "hsv": """import numpy
frame = numpy.random.randint(0, 256, (1080, 1920, 3), "uint8")
converted = frame.copy()
cv2.cvtColor(frame, cv2.COLOR_BGR2HSV, converted)""",
    "rgb": """import numpy
frame = numpy.random.randint(0, 256, (1080, 1920, 3), "uint8")
converted = frame.copy()
cv2.cvtColor(frame, cv2.COLOR_BGR2RGB, converted)""",
    "query": "cv2.getNumThreads()",
}


def _frame(height: int, width: int) -> Any:
    import numpy

    tile = numpy.random.RandomState(0).randint(0, 256, (height // 8, width // 8, 3), dtype="uint8")
    return tile.repeat(8, 1).repeat(8, 0)


def _convert(context: Any, code: int) -> Callable[[], Any]:
    import cv2

    frame = _frame(1080 * context.scale, 1920)
    result = frame.copy()
    return lambda: cv2.cvtColor(frame, code, result)


def work_hsv(context: Any) -> Callable[[], Any]:
    """cv2.cvtColor BGR to HSV"""
    import cv2

    return _convert(context, cv2.COLOR_BGR2HSV)


def work_rgb(context: Any) -> Callable[[], Any]:
    """cv2.cvtColor BGR to RGB"""
    import cv2

    return _convert(context, cv2.COLOR_BGR2RGB)


def work_video(context: Any) -> Callable[[], Any]:
    """cv2.VideoCapture (4 frames)"""
    import contextlib
    import os

    import cv2

    path = context.video or os.path.join(context.folder, "opencv.avi")
    if not context.video and not os.path.exists(path):
        draft = f"{path}.{os.getpid()}.avi"
        frame = _frame(360, 2560)
        writer = cv2.VideoWriter(draft, cv2.VideoWriter_fourcc(*"mp4v"), 25, (640, 360))
        if not writer.isOpened():  # a build without FFmpeg still has its own Motion JPEG
            writer = cv2.VideoWriter(draft, cv2.VideoWriter_fourcc(*"MJPG"), 25, (640, 360))
        for shift in range(8):
            writer.write(frame[:, 3 * shift : 3 * shift + 640].copy())
        writer.release()
        # Windows refuses if another worker has made the file meanwhile, and has it open.
        with contextlib.suppress(PermissionError):
            os.replace(draft, path)
    capture = cv2.VideoCapture(path)
    if not capture.read()[0]:
        raise OSError("OpenCV cannot decode the video")

    def call() -> None:
        # Always the same frames, so that every call is the same work.
        capture.set(cv2.CAP_PROP_POS_FRAMES, 0)
        for _ in range(4):
            capture.read()

    return call


def work_jpeg(context: Any) -> Callable[[], Any]:
    """cv2.imdecode JPEG"""
    import cv2
    import numpy

    if context.image:
        data = numpy.fromfile(context.image, "uint8")
    else:
        _, data = cv2.imencode(".jpg", _frame(480, 640))
    if not data.size or cv2.imdecode(data, cv2.IMREAD_COLOR) is None:
        raise OSError("OpenCV cannot decode the image")
    return lambda: cv2.imdecode(data, cv2.IMREAD_COLOR)


def query(context: Any) -> int:
    """cv2.getNumThreads()"""
    import cv2

    return cv2.getNumThreads()

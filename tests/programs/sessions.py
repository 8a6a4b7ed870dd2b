"""`sessions.py COUNT` passes a batch through that many ONNX Runtime sessions in turn."""

import sys

import numpy
import onnxruntime


def field(number, *parts):
    payload = b"".join(parts)
    return bytes([number << 3 | 2, len(payload)]) + payload


def squaring_model():
    floats = field(2, field(1, b"\x08\x01"))
    node = field(1, field(1, b"x"), field(1, b"x"), field(2, b"y"), field(4, b"MatMul"))
    graph = field(
        7,
        node,
        field(2, b"g"),
        field(11, field(1, b"x"), floats),
        field(12, field(1, b"y"), floats),
    )
    return b"\x08\x07" + graph + field(8, b"\x10\x0d")


def session():
    return onnxruntime.InferenceSession(squaring_model(), providers=["CPUExecutionProvider"])


if __name__ == "__main__":
    models = [session() for _ in range(int(sys.argv[1]))]
    batch = numpy.full((448, 448), 1 / 448, "float32")
    for step in range(390):
        (batch,) = models[step % len(models)].run(None, {"x": batch})

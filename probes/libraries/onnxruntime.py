"""ONNX Runtime, with a one-node model encoded here so that the onnx package is not needed."""

from __future__ import annotations

from typing import Any, Callable

NAME = "onnxruntime"
TITLE = "ONNX Runtime"
PACKAGES = ["onnxruntime-gpu", "onnxruntime-openvino", "ort"]
REMEDIES = [
    {
        "for": "spin",
        "label": "session.intra_op.allow_spinning = 0",
        "option": {
            "call": "InferenceSession",
            "argument": "sess_options",
            "position": 1,
            "options": "SessionOptions",
            "set": 'add_session_config_entry("session.intra_op.allow_spinning", "0")',
        },
        "code": """import onnxruntime as ort
class Session(ort.InferenceSession):
    def __init__(self, path_or_bytes, sess_options=None, *args, **kwargs):
        options = sess_options or ort.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        super().__init__(path_or_bytes, options, *args, **kwargs)
ort.InferenceSession = Session""",
    },
    {"for": "threads", "env": {"ORT_INTRA_OP_NUM_THREADS": "{n}"}},
    {
        "for": "threads affinity",
        "label": "intra_op_num_threads = {n}",
        "option": {
            "call": "InferenceSession",
            "argument": "sess_options",
            "position": 1,
            "options": "SessionOptions",
            "set": "intra_op_num_threads = {n}",
        },
        "code": """import onnxruntime as ort
class Session(ort.InferenceSession):
    def __init__(self, path_or_bytes, sess_options=None, *args, **kwargs):
        options = sess_options or ort.SessionOptions()
        options.intra_op_num_threads = {n}
        super().__init__(path_or_bytes, options, *args, **kwargs)
ort.InferenceSession = Session""",
    },
]
EXAMPLES = {
    "matmul": """import numpy
model = bytes.fromhex("08073a2c0a110a01780a017812017922064d61744d756c120167"
                      "5a090a017812040a02080162090a017912040a0208014202100d")  # x @ x
session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
inputs = {"x": numpy.ones((384, 384), "float32")}
session.run(None, inputs)""",
}


def _field(number: int, *parts: bytes) -> bytes:
    """A length-delimited protobuf field of under 128 bytes."""
    payload = b"".join(parts)
    return bytes([number << 3 | 2, len(payload)]) + payload


def work_matmul(context: Any) -> Callable[[], Any]:
    """an ONNX Runtime MatMul"""
    import numpy
    import onnxruntime

    floats = _field(2, _field(1, b"\x08\x01"))
    node = _field(1, _field(1, b"x"), _field(1, b"x"), _field(2, b"y"), _field(4, b"MatMul"))
    graph = _field(
        7,
        node,
        _field(2, b"g"),
        _field(11, _field(1, b"x"), floats),
        _field(12, _field(1, b"y"), floats),
    )
    model = b"\x08\x07" + graph + _field(8, b"\x10\x0d")  # IR version 7, opset 13
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    size = int(384 * context.scale ** (1 / 3))
    inputs = {"x": numpy.random.RandomState(0).rand(size, size).astype("float32")}
    return lambda: session.run(None, inputs)[0]

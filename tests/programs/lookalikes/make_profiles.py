"""Writes real profiles into the current folder. It made those in tests/profiles/tables."""

import contextlib
import json
import os

import numpy
import onnxruntime
import torch
from line_profiler import LineProfiler
from torch.profiler import profile, record_function

import boxes


def field(number, *parts):
    """A length-delimited protobuf field of under 128 bytes."""
    payload = b"".join(parts)
    return bytes([number << 3 | 2, len(payload)]) + payload


def node(name, operator, output, *inputs):
    return field(
        1,
        *(field(1, name) for name in inputs),
        field(2, output),
        field(3, name),
        field(4, operator),
    )


def onnx_trace():
    floats = field(2, field(1, b"\x08\x01"))
    nodes = (
        node(b"mm", b"MatMul", b"a", b"x", b"x"),
        node(b"abs", b"Abs", b"b", b"a"),
        node(b"neg", b"Neg", b"y", b"b"),
    )
    graph = field(
        7,
        *nodes,
        field(2, b"g"),
        field(11, field(1, b"x"), floats),
        field(12, field(1, b"y"), floats),
    )
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.intra_op_num_threads = True, 1
    session = onnxruntime.InferenceSession(b"\x08\x07" + graph + field(8, b"\x10\x0d"), options)
    for _ in range(3):
        session.run(None, {"x": numpy.ones((1024, 1024), "float32")})
    os.replace(session.end_profiling(), "onnxruntime.json")


def torch_trace(name, work):
    """Write a trace, and PyTorch's own sums of the operators' times to check the reader against."""
    work()
    with profile(profile_memory=True) as profiler, record_function("inference"):
        work()
    with open(f"{name}_table.txt", "w") as file:
        file.write(profiler.key_averages().table(sort_by="self_cpu_time_total"))
    profiler.export_chrome_trace(f"{name}.json.gz")
    with open(f"{name}.self.json", "w") as file:
        json.dump(
            {row.key: row.self_cpu_time_total / 1000 for row in profiler.key_averages()},
            file,
            indent=1,
        )


def line_profile(found):
    profiler = LineProfiler(boxes.suppress_one_by_one, boxes.overlap, boxes.suppress_at_once)
    profiler.runcall(boxes.suppress_one_by_one, found)
    for _ in range(400):
        profiler.runcall(boxes.suppress_at_once, found)
    with open("line_profiler.txt", "w") as file, contextlib.redirect_stdout(file):
        profiler.print_stats(stream=file)


torch.set_num_threads(1)
matrix = torch.ones(1024, 1024)
onnx_trace()
torch_trace("torch", lambda: torch.nn.functional.linear(matrix, matrix).relu_().sum())
torch_trace("torch_loop", lambda: boxes.suppress_one_by_one(boxes.random_boxes(25)))
line_profile(boxes.random_boxes(50))

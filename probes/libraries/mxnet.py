"""MXNet on the CPU."""

from __future__ import annotations

from typing import Any, Callable

NAME = "mxnet"
TITLE = "MXNet"
PACKAGES = ["mxnet-mkl"]
REMEDIES = [{"for": "threads", "env": {"MXNET_OMP_MAX_THREADS": "{n}"}}]
ADVICE = {
    "deferred-work": "Call .wait_to_read() on the result, or mx.nd.waitall(), "
    "before you read the clock.",
    "warm-up": "On a GPU, MXNET_CUDNN_AUTOTUNE_DEFAULT=0 gives a quicker first frame, "
    "and slower later ones.",
}
EXAMPLES = {
    "dot": """block = mxnet.nd.ones((384, 384))
mxnet.nd.dot(block, block).asnumpy()""",
}


def work_dot(context: Any) -> Callable[[], Any]:
    """mxnet.nd.dot"""
    import mxnet

    size = int(384 * context.scale ** (1 / 3))
    matrix = mxnet.nd.ones((size, size))
    return lambda: mxnet.nd.dot(matrix, matrix).asnumpy()

"""TensorFlow on the CPU."""

from __future__ import annotations

from typing import Any, Callable

NAME = "tensorflow"
TITLE = "TensorFlow"
PACKAGES = ["tensorflow-cpu", "tf-nightly", "tf"]
REMEDIES = [
    {
        "for": "threads spin",
        "env": {"TF_NUM_INTRAOP_THREADS": "{n}", "TF_NUM_INTEROP_THREADS": "1"},
    },
    {"for": "device-memory", "env": {"TF_FORCE_GPU_ALLOW_GROWTH": "true"}},
]
ADVICE = {
    "deferred-work": "Call tf.test.experimental.sync_devices() before you read the clock.",
    "warm-up": "tf.function traces again for each new shape; "
    "reduce_retracing=True traces less, into slower graphs.",
}
EXAMPLES = {
    "matmul": """constant = tensorflow.ones((448, 448))
tensorflow.matmul(constant, constant).numpy()""",
}


def work_matmul(context: Any) -> Callable[[], Any]:
    """tf.matmul"""
    import tensorflow as tf

    size = int(448 * context.scale ** (1 / 3))
    with tf.device("/CPU:0"):
        matrix = tf.ones((size, size))

    def call() -> Any:
        with tf.device("/CPU:0"):
            return tf.matmul(matrix, matrix).numpy()

    return call

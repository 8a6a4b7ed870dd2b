"""JAX on the CPU."""

from __future__ import annotations

from typing import Any, Callable

NAME = "jax"
TITLE = "JAX"
PACKAGES = ["jaxlib"]
REMEDIES = [
    {"for": "threads", "env": {"PJRT_NPROC": "{n}"}},
    {"for": "device-memory", "env": {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}},
    {"for": "device-memory", "env": {"XLA_PYTHON_CLIENT_ALLOCATOR": "platform"}},
]
ADVICE = {
    "deferred-work": "Call .block_until_ready() on the result before you read the clock.",
    "warm-up": "JAX compiles for each new shape. "
    "Pad inputs to a few shapes, at the price of wasted arithmetic, "
    "or keep compiled code with JAX_COMPILATION_CACHE_DIR.",
    "small-calls": "Fuse the loop with jax.jit and jax.lax.scan, or batch it with jax.vmap.",
}
EXAMPLES = {
    "matmul": """array = jax.numpy.ones((448, 448))
(array @ array).block_until_ready()""",
}


def work_matmul(context: Any) -> Callable[[], Any]:
    """jax.numpy.matmul"""
    import jax
    import numpy

    size = int(448 * context.scale ** (1 / 3))
    matrix = jax.device_put(numpy.ones((size, size), "float32"), jax.devices("cpu")[0])
    return lambda: numpy.asarray(matrix @ matrix)

"""JAX compiles again for each new shape."""

import jax
import numpy

smooth = jax.jit(lambda x: jax.nn.softmax(jax.numpy.tanh(x @ x.T)).sum(0))
for size in (16, 24, 32):
    batch = numpy.ones((size, 8), "float32")
    for _ in range(10):
        result = smooth(batch)  # compiles

"""The conversion to numpy waits for a product that JAX is still working on."""

import jax.numpy as jnp
import numpy

matrix = jnp.ones((1500, 1500)).block_until_ready()
for _ in range(8):
    product = matrix @ matrix  # queues
    values = numpy.asarray(product)  # waits

"""Linear algebra."""

import jax.numpy as jnp

import jaxops as jo
from benchmarks.rows import beside_jax, normal

ROWS = [
    *beside_jax("`matmul`", jo.matmul, "jnp.matmul", jnp.matmul, lambda n: [normal(n, n)] * 2),
]

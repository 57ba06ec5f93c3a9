"""Linear algebra."""

from functools import partial

import jax.numpy as jnp

import jaxops as jo
from benchmarks.rows import beside_jax, normal

ROWS = [
    *beside_jax("`matmul`", jo.matmul, "jnp.matmul", jnp.matmul, lambda n: [normal(n, n)] * 2),
    *beside_jax(
        "`einsum`",
        partial(jo.einsum, "ij,kj->ik"),
        "jnp.einsum",
        partial(jnp.einsum, "ij,kj->ik"),
        lambda n: [normal(n, n)] * 2,
    ),
]

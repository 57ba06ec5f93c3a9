"""The ops that make new arrays."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxops as jo
from benchmarks.rows import Mode, Row, beside_jax, normal


def _generator(name: str, call: Callable[[Any, int], Array]) -> list[Row]:
    ours, theirs = (getattr(library, name) for library in (jo, jnp))
    return beside_jax(
        f"`{name}`",
        lambda x: call(ours, len(x)),
        f"jnp.{name}",
        lambda x: call(theirs, len(x)),
        mode=Mode.FORWARD,
    )


ROWS = [
    *_generator("arange", lambda arange, n: arange(n * n)),
    *_generator("eye", lambda eye, n: eye(n)),
    *_generator("tri", lambda tri, n: tri(n)),
    *beside_jax(
        "`full`",
        lambda x, value: jo.full(x.shape, value),
        "jnp.full",
        lambda x, value: jnp.full(x.shape, value),
        lambda n: [np.zeros((n, n), bool), normal()],
    ),
    *(
        row
        for nd4j, theirs in [("zeros_as", jnp.zeros_like), ("ones_as", jnp.ones_like)]
        for name in [theirs.__name__]
        for row in beside_jax(
            f"`{name}`", jo.get_op(nd4j), f"jnp.{name}", theirs, mode=Mode.FORWARD
        )
    ),
    *beside_jax(
        "`meshgrid`",
        lambda x, y: jo.meshgrid([x, y]),
        "jnp.meshgrid",
        jnp.meshgrid,
        lambda n: [normal(n), normal(n, seed=1)],
    ),
]

"""The shape ops."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxops as jo
from benchmarks.rows import Mode, Rival, Row, beside_jax, normal, size

_FRAME = [(0, 0), (3, 3), (3, 3), (0, 0)]


TUNED = [
    *(
        Row(
            f"reflect `pad` by 3, {size(batch, 56, 56, 64)}",
            Mode.BOTH,
            lambda batch=batch: [normal(batch, 56, 56, 64)],
            partial(jo.pad, widths=_FRAME, mode="reflect"),
            [Rival("`jnp.pad`", partial(jnp.pad, pad_width=_FRAME, mode="reflect"))],
        )
        for batch in (16, 160)
    ),
    *(
        Row(
            f"`repeat` 4 times, {size(rows, 512)}",
            Mode.BOTH,
            lambda rows=rows: [normal(rows, 512)],
            partial(jo.repeat, repeats=4, axis=-1),
            [Rival("`jnp.repeat`", partial(jnp.repeat, repeats=4, axis=-1))],
        )
        for rows in (512, 5120)
    ),
]


def _like_jnp(name: str, *args: Any, **options: Any) -> list[Row]:
    """Compare with the function of the same name, which takes the same arguments."""
    ours, theirs = getattr(jo, name), getattr(jnp, name)
    return beside_jax(
        f"`{name}`", lambda x: ours(x, *args), f"jnp.{name}", lambda x: theirs(x, *args), **options
    )


def _regrouped(
    name: str, split: Callable[..., Any], order: Any, joined: Callable[..., Any]
) -> list[Row]:
    """Compare a block op on 4 images of 16 channels with a reshape, a transpose and a reshape."""

    def theirs(x: Array) -> Array:
        n = x.shape[1]
        return x.reshape(split(n)).transpose(order).reshape(joined(n))

    ours = partial(getattr(jo, name), block=2)
    return beside_jax(
        f"`{name}`", ours, "transpose", theirs, lambda n: [normal(4, n // 8, n // 8, 16)]
    )


def _two(n: int) -> list[Any]:
    return [[normal(n // 2, n), normal(n // 2, n, seed=1)]]


ROWS = [
    *_like_jnp("reshape", -1),
    *_like_jnp("expand_dims", 1),
    *_like_jnp("squeeze", inputs=lambda n: [normal(n, 1, n)]),
    *beside_jax(
        "`broadcast_to`",
        lambda x: jo.broadcast_to(x, (x.size, x.size)),
        "jnp.broadcast_to",
        lambda x: jnp.broadcast_to(x, (x.size, x.size)),
        lambda n: [normal(n)],
    ),
    *_like_jnp("transpose"),
    *_like_jnp("roll", 3, 1),
    *_like_jnp("tile", (2, 2), inputs=lambda n: [normal(n // 2, n // 2)]),
    *_like_jnp("concatenate", 1, inputs=_two),
    *_like_jnp("stack", 1, inputs=_two),
    *_like_jnp("split", 4, 1),
    *beside_jax(
        "`unstack`", jo.unstack, "jnp.unstack", jnp.unstack, lambda n: [normal(4, n // 4, n)]
    ),
    *_like_jnp("pad", 2),
    *beside_jax(
        "`slice`", lambda x: jo.slice(x, (2, 3), (-1, -1)), "x[2:, 3:]", lambda x: x[2:, 3:]
    ),
    *beside_jax(
        "`strided_slice`",
        lambda x: jo.strided_slice(x, np.s_[::2, ::-3]),
        "x[::2, ::-3]",
        lambda x: x[::2, ::-3],
    ),
    *_regrouped(
        "space_to_depth",
        lambda n: (4, n // 2, 2, n // 2, 2, 16),
        (0, 1, 3, 2, 4, 5),
        lambda n: (4, n // 2, n // 2, 64),
    ),
    *_regrouped(
        "depth_to_space",
        lambda n: (4, n, n, 2, 2, 4),
        (0, 1, 3, 2, 4, 5),
        lambda n: (4, 2 * n, 2 * n, 4),
    ),
    *_regrouped(
        "space_to_batch",
        lambda n: (4, n // 2, 2, n // 2, 2, 16),
        (2, 4, 0, 1, 3, 5),
        lambda n: (16, n // 2, n // 2, 16),
    ),
    *_regrouped(
        "batch_to_space",
        lambda n: (2, 2, 1, n, n, 16),
        (2, 3, 0, 4, 1, 5),
        lambda n: (1, 2 * n, 2 * n, 16),
    ),
]

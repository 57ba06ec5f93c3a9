"""Images."""

from functools import partial

import jax

import jaxops as jo
from benchmarks.rows import LEVEL, Mode, Rival, Row, normal, size

ROWS = [
    Row(
        f"`image.resize`, {method}, {size(*old)} to {size(*new[1:3])}",
        Mode.BOTH,
        lambda old=old: [normal(*old)],
        partial(jo.image.resize, size=new, method=method),
        [Rival("`jax.image.resize`", partial(jax.image.resize, shape=new, method=method), LEVEL)],
    )
    for method in ("nearest", "linear", "cubic")
    for old, new in [((8, 32, 32, 32), (8, 64, 64, 32)), ((8, 256, 256, 3), (8, 96, 96, 3))]
]

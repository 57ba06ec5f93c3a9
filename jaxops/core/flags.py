"""JAX's flags, which are about the caller's code and not about the steps inside an op."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.core.compat import Tracer


def promotion_is_restricted() -> bool:
    return (
        jax.numpy_dtype_promotion.value != "standard" or jax.numpy_rank_promotion.value != "allow"
    )


@contextlib.contextmanager
def usual_promotion() -> Iterator[None]:
    with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
        yield


@contextlib.contextmanager
def inside_an_op() -> Iterator[None]:
    """Promote as usual, let a NaN pass that may yet be discarded, and leave loops rolled."""
    with usual_promotion(), jax.debug_nans(False), jax.debug_infs(False), jax.disable_jit(False):
        yield


def as_one_step(name: str, function: Callable[[], Any]) -> Any:
    """Call `function`, and let `debug_nans` and `debug_infs` see only its results, under `name`."""
    flags = ("nan", jax.debug_nans, np.isnan), ("inf", jax.debug_infs, np.isinf)
    if not (traps := [(what, test) for what, flag, test in flags if flag.value]):
        return function()

    def watched(y: Any) -> Any:
        if not jnp.issubdtype(y.dtype, jnp.inexact):
            return y
        if isinstance(y, Tracer):  # JAX looks at it when this step runs
            return jax.lax.neg(jax.lax.neg(y))
        for what, test in traps:
            if any(test(np.asarray(shard.data)).any() for shard in y.addressable_shards):
                raise FloatingPointError(f"invalid value ({what}) encountered in {name}")
        return y

    with inside_an_op():
        results = jax.tree.map(jnp.asarray, function())
    return jax.tree.map(watched, results)

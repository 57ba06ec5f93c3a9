"""JAX's flags, which are about the caller's code and not about the steps inside an op."""

import contextlib
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.precision import is_inexact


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


def is_debugging() -> bool:
    return jax.debug_nans.value or jax.debug_infs.value


def watching(name: str, function: Callable[[], list[Array]]) -> list[Array]:
    """Run `function`, and let `debug_nans` and `debug_infs` see only its results, under `name`."""
    if not is_debugging():
        return function()
    with inside_an_op():
        results = [*map(jnp.asarray, function())]
    for what, flag, test in ("nan", jax.debug_nans, np.isnan), ("inf", jax.debug_infs, np.isinf):
        shards = (shard for y in filter(is_inexact, results) for shard in y.addressable_shards)
        if flag.value and any(test(np.asarray(shard.data)).any() for shard in shards):
            raise FloatingPointError(f"invalid value ({what}) encountered in {name}")
    return results

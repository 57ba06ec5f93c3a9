"""Functions of JAX for which jaxops has a quicker formula."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxops.ops.create.ranges import linspace
from jaxops.ops.nn.activations import mish
from jaxops.rewriting.sites import LARGE, NO_GAIN, Rewrite, Site, Verdict
from jaxops.rewriting.table import rewrites


@rewrites("jit")
def _mish(site: Site, **_: Any) -> Verdict:
    if not site.calls("mish", 1) or not site.is_on_floats:
        return None
    if not site.is_call_of(jax.nn.mish):
        return None

    def by_mish(x: Array) -> Array:
        return jnp.where(x == -jnp.inf, jnp.nan, mish(x))  # JAX multiplies it by 0

    return Rewrite("mish", by_mish) if site.result.size >= LARGE else NO_GAIN


@rewrites("jit")
def _linspace(site: Site, **_: Any) -> Verdict:
    y = site.result if site.calls("_linspace", 2) else None
    if not y or y.ndim != 1 or not jnp.issubdtype(y.dtype, jnp.floating):
        return None
    if y.size < 32 * LARGE:
        return NO_GAIN

    def are_finite(*ends: Array) -> Array:
        return jnp.isfinite(jnp.array(ends)).all()

    for endpoint in (True, False):
        options: Any = dict(num=y.size, endpoint=endpoint, dtype=y.dtype)
        if site.is_call_of(functools.partial(jnp.linspace, **options)):
            return Rewrite("linspace", functools.partial(linspace, **options), applies=are_finite)
    return None

"""The end of a batch norm, for which autodiff would keep a second array as large as the input."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxops.ops.nn.normalization import normalize
from jaxops.rewriting.compat import Atom
from jaxops.rewriting.sites import Rewrite, Site, Verdict
from jaxops.rewriting.table import rewrites

NORMALIZE_FROM = 2**17  # elements


@rewrites("add")
def _scaled_and_shifted(site: Site, **_: Any) -> Verdict:
    """Match `(x - mean) * scale + bias`, with one of each for each of the last axis's channels."""
    y, (product, bias) = site.result, site.equation.invars

    def is_by_channel(atom: Atom) -> bool:
        return atom.aval.shape == (1,) * (y.ndim - 1) + y.shape[-1:] != y.shape

    if y.size < NORMALIZE_FROM or not jnp.issubdtype(y.dtype, jnp.floating):
        return None
    scaling = site.flow.private_producer(product, "mul")
    if not (scaling and is_by_channel(scale := scaling.invars[1]) and is_by_channel(bias)):
        return None
    centring = site.flow.private_producer(scaling.invars[0], "sub")
    if not (centring and is_by_channel(centring.invars[1])):
        return None
    return Rewrite("normalize", _normalized, [*centring.invars, scale, bias], [centring, scaling])


def _normalized(x: Array, mean: Array, scale: Array, bias: Array) -> Array:
    return normalize(x, mean.ravel(), 1, scale.ravel(), bias.ravel(), epsilon=0)

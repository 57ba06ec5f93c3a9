"""Mirrored borders, repeats and resizing, whose gradients autodiff sums slowly."""

import functools
import itertools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.ops.common.floats import UNROLL_UP_TO
from jaxops.ops.image.resizing import resize
from jaxops.ops.shape.padding import pad
from jaxops.ops.shape.repeating import repeat
from jaxops.rewriting.sites import LARGE, NO_GAIN, Flow, Rewrite, Site, Verdict
from jaxops.rewriting.table import rewrites


@rewrites("jit")
def _mirrored_borders(site: Site, *, jaxpr: Any, **_: Any) -> Verdict:
    if not site.calls("_pad", 2) or not site.is_on_floats:
        return None
    x, inside = site.types[0], Flow(jaxpr)
    widths = np.zeros((x.ndim, 2), int)
    for joining in (each for each in inside.jaxpr.eqns if each.primitive.name == "concatenate"):
        side, axis = int(not inside.producer(joining.invars[0], "jit")), joining.params["dimension"]
        widths[axis, side] += joining.invars[-side].aval.shape[axis]
    for mode in ("reflect", "symmetric") if widths.any() else ():
        options: Any = dict(mode=mode)
        if site.is_call_of(lambda x, _: jnp.pad(x, widths, **options)):  # noqa: B023
            if (widths.max(1) > np.array(x.shape) - (mode == "reflect")).any():
                return "it reflects more than once"
            if x.size < LARGE or not widths[:-1].any():
                return NO_GAIN
            mirrored = functools.partial(pad, widths=widths.tolist(), **options)
            return Rewrite("pad", mirrored, site.equation.invars[:1])
    return None


@rewrites("reshape")
def _repeats(site: Site, *, dimensions: Any, **_: Any) -> Verdict:
    """`jnp.repeat` broadcasts along a new axis, and merges that with the one before it."""
    copying = site.flow.private_producer(site.equation.invars[0], "broadcast_in_dim")
    if not copying or dimensions is not None or not site.is_on_floats:
        return None
    x, copies, y = copying.invars[0].aval, site.types[0], site.result
    places = [*copying.params["broadcast_dimensions"]]
    if places != sorted(places) or x.shape != tuple(copies.shape[place] for place in places):
        return None
    added = {*range(copies.ndim)} - {*places}
    if len(added) != 1 or (axis := added.pop() - 1) < 0:
        return None
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    count = copies.shape[axis + 1]
    if count == 1 or y.shape != (*before, length * count, *after):
        return None
    if y.size < LARGE or math.prod(after) > 1 or count > UNROLL_UP_TO:
        return NO_GAIN
    return Rewrite("repeat", lambda x: repeat(x, count, axis), copying.invars, [copying])


@rewrites("jit")
def _resizing(site: Site, **_: Any) -> Verdict:
    if not site.calls("_resize", 1) or not site.is_on_floats:
        return None
    (x,), shape = site.types, site.result.shape
    if len(shape) != x.ndim:
        return None
    for method, antialias in itertools.product(("linear", "nearest"), (True, False)):
        options: Any = dict(method=method, antialias=antialias)
        if site.is_call_of(functools.partial(jax.image.resize, shape=shape, **options)):
            break
    else:
        return "XLA is as quick with a filter this wide"
    is_multiple = all(new % old == 0 for old, new in zip(x.shape, shape, strict=True))
    if method == "nearest" and not is_multiple:
        return "JAX's rounding might pick other pixels"
    growth, has_channels = site.result.size / x.size, shape[-1] == x.shape[-1]
    gains = has_channels and (growth < 1 or (growth <= 4 and shape[-1] >= 16))
    if max(x.size, site.result.size) < LARGE or not (gains or method == "nearest"):
        return NO_GAIN

    def is_finite(x: Array) -> Array:
        """JAX's filters carry a NaN to every pixel, and ours only to its neighbours."""
        return jnp.isfinite(abs(x).sum())

    resized = functools.partial(resize, size=shape, **options)
    return Rewrite("image.resize", resized, applies=None if method == "nearest" else is_finite)

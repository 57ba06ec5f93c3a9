"""Running sums and products, products, and the positions of extremes."""

from typing import Any

from jaxops.core.types import Shape
from jaxops.ops.common import cumulative
from jaxops.ops.reduce.reductions import argmax, argmin, prod
from jaxops.ops.reduce.scans import cumsum
from jaxops.rewriting.sites import LARGE, NO_GAIN, NOT_FLOATS, Rewrite, Site, Verdict
from jaxops.rewriting.table import rewrites

LONG = 32  # elements along an axis; XLA does well on fewer


@rewrites("cumsum")
def _running_sums(site: Site, *, axis: int, reverse: bool) -> Verdict:
    if not site.is_on_floats:
        return NOT_FLOATS
    if site.result.size < LARGE or not cumulative.is_wide(site.result, axis):
        return NO_GAIN
    return Rewrite("cumsum", lambda x: cumsum(x, axis, reverse=reverse))


@rewrites("cumprod")
def _running_products(site: Site, **_: Any) -> Verdict:
    return "XLA's gradient is quicker than the op's, which guards against overflow"


@rewrites("reduce_prod")
def _products(site: Site, *, axes: Shape, **_: Any) -> Verdict:
    size, products = site.types[0].size, site.result.size
    if not site.is_on_floats:
        return NOT_FLOATS
    if size < 8 * LARGE or min(products, size // products) < LONG:
        return NO_GAIN
    return Rewrite("prod", lambda x: prod(x, axes))


@rewrites("argmax", "argmin")
def _positions(site: Site, *, axes: Shape, **_: Any) -> Verdict:
    (x,), op = site.types, argmax if site.equation.primitive.name == "argmax" else argmin
    if not site.is_on_floats:
        return NOT_FLOATS
    if x.size < LARGE or x.shape[axes[0]] < LONG:
        return NO_GAIN
    return Rewrite(op.__name__, lambda x: op(x, axes))

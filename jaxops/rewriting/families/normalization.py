"""Norms, for which autodiff would keep more arrays as large as the input."""

import functools
import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxops.ops.nn.local_response import local_response_norm
from jaxops.ops.nn.normalization import normalize
from jaxops.rewriting.compat import Atom, Equation
from jaxops.rewriting.sites import LARGE, Flow, Rewrite, Site, Verdict, number_in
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
    if (
        not (centring and is_by_channel(centring.invars[1]))
        or centring.invars[0].aval.shape != y.shape
    ):
        return None
    return Rewrite("normalize", _normalized, [*centring.invars, scale, bias], [centring, scaling])


def _normalized(x: Array, mean: Array, scale: Array, bias: Array) -> Array:
    return normalize(x, mean.ravel(), 1, scale.ravel(), bias.ravel(), epsilon=0)


@rewrites("div")
def _local_response(site: Site, **_: Any) -> Verdict:
    """Match `x / (bias + alpha * s) ** beta`, where `s` sums the squares in a window."""
    flow, (x, divisor) = site.flow, site.equation.invars
    raising = flow.private_producer(divisor, "pow")
    if site.result.size < LARGE or not raising or (beta := number_in(raising.invars[1])) is None:
        return None
    shifted, bias, shifting = _without_a_number(raising.invars[0], "add", 0, flow)
    total, alpha, scaling = _without_a_number(shifted, "mul", 1, flow)
    summing = flow.private_producer(total, "reduce_window_sum")
    squaring = summing and flow.private_producer(summing.invars[0], "mul", "square", "integer_pow")
    if (
        not (summing and squaring)
        or squaring.params.get("y", 2) != 2
        or total.aval.shape != x.aval.shape
    ):
        return None
    window, rank = summing.params["window_dimensions"], x.aval.ndim
    axis = window.index(size := max(window))
    expected = dict(
        window_dimensions=tuple(size if a == axis else 1 for a in range(rank)),
        padding=tuple((size // 2 * (a == axis),) * 2 for a in range(rank)),
        **dict.fromkeys(["window_strides", "base_dilation", "window_dilation"], (1,) * rank),
    )
    if any(atom is not x for atom in squaring.invars) or any(
        summing.params[k] != v for k, v in expected.items()
    ):
        return None
    if not (
        site.is_on_floats and 0 < bias < math.inf and 0 < alpha < math.inf and math.isfinite(beta)
    ):
        return None
    options: Any = dict(radius=size // 2, bias=bias, alpha=alpha, beta=beta, axis=axis)

    def stays_in_range(x: Array) -> Array:
        """Past it, the formula gives 0 and the op NaN."""
        return jnp.isfinite(max(alpha, 1) * (x * x).sum() + bias)

    earlier = [squaring, summing, *scaling, *shifting, raising]
    function, variant = functools.partial(local_response_norm, **options), tuple(options.values())
    return Rewrite("local_response_norm", function, [x], earlier, stays_in_range, variant)


def _without_a_number(
    atom: Atom, primitive: str, identity: float, flow: Flow
) -> tuple[Atom, float, list[Equation]]:
    """Undo a step that has a literal on either side, if there is one."""
    if equation := flow.private_producer(atom, primitive):
        for literal, other in equation.invars, equation.invars[::-1]:
            if (number := number_in(literal)) is not None:
                return other, number, [equation]
    return atom, identity, []

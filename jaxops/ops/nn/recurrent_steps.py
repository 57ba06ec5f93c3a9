"""What `lstm` and `gru` share. Every product but the recurrent one leaves the loop."""

import functools
import itertools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.checks import Requirement
from jaxops.core.errors import describe
from jaxops.core.precision import upcast
from jaxops.core.types import Arguments, Spec
from jaxops.ops.common.bounds import in_range
from jaxops.ops.common.cumulative import shifted
from jaxops.ops.common.half_products import factors_and_terms, product
from jaxops.ops.common.sums import outer_sum


def match_the_shapes(
    gates: int, x: Spec, kernel: Any, recurrent: Spec, lengths: Any, biases: Any, states: Any
) -> Arguments:
    if x.ndim != 3:
        raise ValueError(f"x is {describe(x)}, but must be [batch, time, features]")
    if recurrent.ndim != 2 or recurrent.shape[1] != gates * recurrent.shape[0]:
        raise ValueError(
            f"recurrent_kernel is {describe(recurrent)}, but must be [hidden, {gates} * hidden]"
        )
    (batch, _, features), (hidden, columns) = x.shape, recurrent.shape
    if kernel is None and features != columns:
        raise ValueError(f"x is {describe(x)}, but with no kernel it needs {columns} features")
    for arrays, shape in [
        (dict(kernel=kernel), (features, columns)),
        (biases, (columns,)),
        (states, (batch, hidden)),
        (dict(lengths=lengths), (batch,)),
    ]:
        for name, array in arrays.items():
            if array is not None and array.shape != shape:
                raise ValueError(
                    f"{name} is {describe(array)}, but must have shape {list(shape)}, for x of"
                    f" {describe(x)} and {hidden} hidden units"
                )
    return {}


def lengths_fit(x: Array, lengths: Array | None) -> Requirement | None:
    return None if lengths is None else in_range("lengths", lengths, x.shape[1] + 1)


def at_any_size() -> bool:
    """Autodiff's loop has twice the kernels, and adds to the kernels' gradients on every step."""
    return True


def promoted(x: Any, kernel: Any, recurrent_kernel: Any, **others: Any) -> list[Any]:
    factors = dict(x=x, kernel=kernel, recurrent_kernel=recurrent_kernel)
    return [*itertools.chain(*factors_and_terms(factors, **others))]


def active_steps(x: Array, lengths: Array | None) -> Array | None:
    """Say which steps of each sequence are not padding."""
    return None if lengths is None else (jnp.arange(x.shape[1]) < lengths[:, None])[..., None]


def where_active(active: Array | None, new: Any, old: Any = None) -> Any:
    if active is None:
        return new
    old = jax.tree.map(jnp.zeros_like, new) if old is None else old
    return jax.tree.map(lambda a, b: jnp.where(active, a, b), new, old)


def projected(x: Array, kernel: Array | None, bias: Array | None) -> Array:
    y = upcast(x) if kernel is None else product(x, kernel)
    return y if bias is None else y + bias


def zero_states(x: Array, recurrent_kernel: Array) -> list[Array]:
    """Return a state, and one for every step."""
    shapes = ((*x.shape[:n], recurrent_kernel.shape[0]) for n in (1, 2))
    return [jnp.zeros_like(upcast(x), shape=shape) for shape in shapes]


def transposed_once(recurrent_kernel: Array) -> Array:
    return lax.optimization_barrier(recurrent_kernel.T)  # once, and not on every step


def states_before(ys: Array, first: Array | None, active: Array | None, reverse: bool) -> Array:
    """Return the hidden state that each step started from."""
    earlier = shifted(ys, 0, 1, reverse)
    if first is not None:
        steps = jnp.ones((1, ys.shape[1], 1), bool) if active is None else active
        earlier = jnp.where(shifted(steps, False, 1, reverse), earlier, first[:, None])
    return where_active(active, earlier)


def sigmoid_and_slope(z: Array) -> tuple[Array, Array]:
    """The slope comes from `z`, since a gate that rounds to 1 has lost its digits."""
    decay = jnp.exp(-abs(z))
    larger = 1 / (1 + decay)
    return jnp.where(z < 0, decay * larger, larger), decay * larger * larger


def tanh_slope(z: Array) -> Array:
    return 4 * sigmoid_and_slope(2 * z)[1]


def through_the_kernel(parts: list[Array], x: Array, kernel: Array | None) -> tuple[Array, Any]:
    """Return the gradients of `x` and the kernel, given those of the product's columns in parts."""
    if kernel is None:
        return jnp.concatenate(parts, -1), None
    kernels = lax.split(kernel, [d.shape[-1] for d in parts], 1) if parts[1:] else [kernel]
    dx = functools.reduce(
        jnp.add, (product(d, own.T) for d, own in zip(parts, kernels, strict=True))
    )
    return dx, jnp.hstack([kernel_gradient(x, d, x.dtype) for d in parts])


def kernel_gradient(x: Array, g: Array, dtype: Any) -> Array:
    return outer_sum(x.astype(dtype), g.astype(dtype))

"""Sending tokens to groups, such as experts, and bringing the results back. Built from the ops."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.attributes import count, countable, integers
from jaxops.core.checks import poison
from jaxops.core.errors import blaming
from jaxops.core.flags import usual_promotion
from jaxops.core.precision import upcast
from jaxops.core.primitive import as_one_step
from jaxops.core.types import ArrayLike, Axis
from jaxops.core.values import as_array, as_indices, freeze
from jaxops.ops.index.gather import gather, where
from jaxops.ops.index.group_ranks import ranks_in_group
from jaxops.ops.index.scatter import scatter_update
from jaxops.ops.index.segments import segment_sum
from jaxops.ops.math.arithmetic import multiply


class RoutingPlan(NamedTuple):
    """Where each item goes, as `group_by` returns it. An item is one entry of the ids.

    Attributes:
        sizes: `[groups]`, how many items each group kept. Inside `unchecked`, a bad id makes them
            negative.
        kept: Whether each item was kept, in the shape of the ids.
        slots: Each item's row among all the dispatched rows, or -1 if it was dropped.
        tokens: The token in each dispatched row, or -1 if the row is empty.

    Examples:
        >>> jo.group_by([1, 0, 1], 2).tokens
        Array([1, 0, 2], dtype=int32)
    """

    sizes: Array
    kept: Array
    slots: Array
    tokens: Array


def group_by(ids: ArrayLike, num_groups: Axis, *, capacity: Axis | None = None) -> RoutingPlan:
    """Plan how to send tokens to groups, such as the experts of a mixture.

    Args:
        ids: `[tokens]` or `[tokens, k]`, the group or groups of each token.
        num_groups: The number of groups, which is static.
        capacity: The most items that a group keeps. It keeps those of the earliest tokens. By
            default, none is dropped.

    Returns:
        A `RoutingPlan`, for `dispatch` and `combine`.

    Gradient:
        None. The plan holds integers and booleans.

    Raises:
        ValueError: If `ids` has another rank, or an id is out of range. Traced values are checked
            too.
        TypeError: If `ids` does not hold integers.

    Examples:
        >>> plan = jo.group_by([1, 0, 1, 1], 2, capacity=2)
        >>> plan.sizes.tolist(), plan.kept.tolist()
        ([1, 2], [True, True, True, False])
    """
    with blaming("group_by"), usual_promotion():
        ids = as_indices("ids", ids)
        if ids.ndim not in (1, 2):
            raise ValueError(f"ids must have shape [tokens] or [tokens, k], got {list(ids.shape)}")
        groups = count("num_groups", freeze("num_groups", num_groups))
        integers("num_groups", groups, least=1)
        if capacity is not None:
            _, capacity = countable(groups, count("capacity", freeze("capacity", capacity)))
        asked = segment_sum(jnp.ones(ids.shape, np.int32), ids, groups)
        return _plan(ids, asked, capacity)


@jax.jit(static_argnames="capacity", inline=True)
def _plan(ids: Array, asked: Array, capacity: Any) -> RoutingPlan:
    ids, groups = ids.astype(np.int32), asked.size
    rank = ranks_in_group(ids.ravel(), groups).reshape(ids.shape)
    if capacity is None:
        starts = asked.cumsum(dtype=np.int32) - asked
        sizes, slots, shape = asked, gather(starts, ids, out_of_range="clip") + rank, [ids.size]
    else:
        sizes, shape = jnp.minimum(asked, capacity), [groups, capacity]
        slots = where(rank < capacity, ids * capacity + rank, -1)
    # A bad id shows in `asked`, and must reach whichever part of the plan is used.
    slots = where((asked >= 0).all(), slots, -1)
    token = jax.lax.broadcasted_iota(np.int32, ids.shape, 0)
    empty = jnp.full(shape, -1, np.int32).ravel()
    tokens = scatter_update(empty, slots, token, out_of_range="zero").reshape(shape)
    return RoutingPlan(sizes, slots >= 0, slots, tokens)


def dispatch(x: ArrayLike, plan: RoutingPlan) -> Array:
    """Copy each token to its groups.

    Args:
        x: `[tokens, ...]`.
        plan: The result of `group_by`.

    Returns:
        With a capacity, `[groups, capacity, ...]`, in which empty rows are zeros. Without one,
        `[items, ...]` ordered by group, as `grouped_matmul` takes it with `plan.sizes`.

    Gradient:
        Each token gets the sum of the cotangents of its copies.

    Raises:
        ValueError: If `x` does not have a row for each token.

    Examples:
        >>> jo.dispatch([10, 20, 30, 40], jo.group_by([1, 0, 1, 1], 2, capacity=2))
        Array([[20,  0],
               [10, 30]], dtype=int32)
    """
    with blaming("dispatch"), usual_promotion():
        x = _with_rows("x", x, plan.slots.shape[:1])
        return _if_valid(plan, gather(x, plan.tokens, out_of_range="zero"))


def combine(y: ArrayLike, plan: RoutingPlan, weights: ArrayLike | None = None) -> Array:
    """Bring dispatched rows back to their tokens, and add up each token's rows.

    Args:
        y: An array with the leading axes that `dispatch` gave. Its empty rows are never read.
        plan: The result of `group_by`.
        weights: A weight for each item, in the shape of the ids; by default 1.

    Returns:
        `[tokens, ...]`. A dropped item adds nothing.

    Gradient:
        `y` and `weights` have one. It is 0 for a dropped item.

    Raises:
        ValueError: If a shape does not match the plan.

    Examples:
        >>> plan = jo.group_by([1, 0, 1, 1], 2, capacity=2)
        >>> jo.combine(jo.dispatch([10, 20, 30, 40], plan), plan)
        Array([10, 20, 30,  0], dtype=int32)
    """
    with blaming("combine"), usual_promotion():
        y = _with_rows("y", y, plan.tokens.shape)
        row = y.shape[plan.tokens.ndim :]
        items = gather(y.reshape(plan.tokens.size, *row), plan.slots, out_of_range="zero")
        dtype = items.dtype
        if weights is not None:
            if jnp.shape(weights := as_array("weights", weights)) != plan.slots.shape:
                raise ValueError(f"weights must have the ids' shape, {list(plan.slots.shape)}")
            weights = where(plan.kept, weights, 0).reshape(plan.slots.shape + (1,) * len(row))
            dtype = jnp.result_type(items, weights)
            items = multiply(upcast(items), upcast(weights))
        return _if_valid(plan, (items.sum(1) if plan.slots.ndim == 2 else items).astype(dtype))


def _with_rows(name: str, x: Any, shape: tuple[int, ...]) -> Any:
    x = as_array(name, x)
    if np.shape(x)[: len(shape)] != shape:
        raise ValueError(
            f"{name} has shape {list(np.shape(x))}, but the plan needs {list(shape)} first"
        )
    return x


def _if_valid(plan: RoutingPlan, x: Array) -> Array:
    return as_one_step("routing", lambda: poison((plan.sizes >= 0).all(), x))

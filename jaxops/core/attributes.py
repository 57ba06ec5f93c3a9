"""Reading an op's static attributes: axes, counts and dtypes."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def integer(name: str, value: Any) -> Any:
    """Return `value`, which must be an int or a symbolic size from `jax.export`."""
    if type(value) is not int and not jax.export.is_symbolic_dim(value):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    return value


def count(name: str, value: Any) -> int:
    """Return `value`, which must be an integer of at least 0."""
    if type(integer(name, value)) is int and value < 0:
        raise ValueError(f"{name} must be at least 0, got {value}")
    return value


def one_axis(axis: Any, rank: int, name: str = "axis") -> int:
    """Return `axis` counted from the front."""
    if not -rank <= integer(name, axis) < rank:
        raise ValueError(f"{name} is {axis}, {axes_of(rank)}")
    return axis % rank


def axis_set(axis: Any, rank: int) -> tuple[int, ...]:
    """Return the distinct axes named, in order. `None` names them all."""
    if axis is None:
        return tuple(range(rank))
    if type(axis) is not tuple:
        return (one_axis(axis, rank),)
    return tuple(sorted({one_axis(each, rank, f"axis[{i}]") for i, each in enumerate(axis)}))


def axes_of(rank: int) -> str:
    """Finish the message about an axis that is out of range."""
    if rank == 0:
        return "but a scalar has no axes"
    return f"but an array of rank {rank} has axes {-rank} to {rank - 1}"


def array_dtype(dtype: Any) -> np.dtype[Any]:
    """Return the dtype that JAX gives for `dtype`, with its warning if 64-bit types are off."""
    return jax.eval_shape(lambda: jnp.zeros((), dtype)).dtype

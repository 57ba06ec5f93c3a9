"""Reading an op's static attributes: axes, counts, shapes, options and dtypes."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def is_integer(value: Any) -> bool:
    """Say whether `value` is an int or a symbolic size from `jax.export`."""
    return type(value) is int or jax.export.is_symbolic_dim(value)


def integer(name: str, value: Any) -> Any:
    if not is_integer(value):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    return value


def count(name: str, value: Any) -> int:
    """Return `value`, which must be an integer of at least 0."""
    if type(integer(name, value)) is int and value < 0:
        raise ValueError(f"{name} must be at least 0, got {value}")
    return value


def real(name: str, value: Any, least: float = -math.inf) -> float:
    """Return `value`, which must be a finite number of at least `least`."""
    if type(value) not in (int, float):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if not (math.isfinite(value) and value >= least):
        bound = f" and at least {least}" * math.isfinite(least)
        raise ValueError(f"{name} must be finite{bound}, got {value}")
    return float(value)


def fraction(name: str, value: Any) -> float:
    if not 0 <= real(name, value) <= 1:
        raise ValueError(f"{name} must be from 0 to 1, got {value}")
    return float(value)


def positive_or_none(name: str, value: Any) -> float | None:
    if value is not None and real(name, value) <= 0:
        raise ValueError(f"{name} must be above 0, got {value}")
    return value and float(value)


def integers(name: str, value: Any, least: int | None = None) -> tuple[Any, ...]:
    """Return a tuple of integers, none below `least`. A lone integer counts as a tuple of one."""
    values = value if type(value) is tuple else (value,)
    for each in values:
        if not is_integer(each):
            raise TypeError(f"{name} must be an integer or a list of them, got {value!r}")
        if least is not None and type(each) is int and each < least:
            raise ValueError(f"{name} must be at least {least}, got {value}")
    return values


def pairs(name: str, value: Any, number: int) -> tuple[tuple[int, int], ...]:
    """Return `number` pairs of counts, from that many pairs, one pair or one count."""
    if type(value) is not tuple:
        value = ((value, value),)
    elif value and type(value[0]) is not tuple:
        value = (value * 2 if len(value) == 1 else value,)
    if len(value) not in (1, number) or any(len(integers(name, pair, 0)) != 2 for pair in value):
        raise ValueError(f"{name} must be a count, a pair or {number} pairs, got {value}")
    return value * number if len(value) == 1 else value


def countable(*shape: Any) -> tuple[Any, ...]:
    """Return the shape of a new array, unless JAX's index type could not count its elements."""
    size, limits = math.prod(shape), np.iinfo(jax.dtypes.canonicalize_dtype(int))
    if type(size) is int and size > limits.max:
        raise ValueError(
            f"shape {list(shape)} has {size} elements, more than {limits.dtype} counts"
        )
    return shape


def number_of_results(name: str, value: Any) -> int:
    """Return how many arrays an op is to return. Each is traced by itself."""
    if not 1 <= integer(name, value) <= 2**16:
        raise ValueError(f"{name} must be from 1 to {2**16}, got {value}")
    return value


def option(name: str, value: Any, *choices: str) -> Any:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
    return value


def flag(name: str, value: Any) -> bool:
    """Refuse what is merely truthy, such as the `"none"` that PyTorch's `gelu` takes."""
    if value not in (False, True, None):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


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


def distinct_axes(axis: Any, rank: int, name: str = "axis") -> tuple[int, ...]:
    """Return the axes counted from the front, in the order given. None may be named twice."""
    axes = tuple(one_axis(each, rank, name) for each in integers(name, axis))
    if len(set(axes)) != len(axes):
        raise ValueError(f"{name} names an axis twice: {list(axis)}")
    return axes


def axes_of(rank: int) -> str:
    """Finish the message about an axis that is out of range."""
    if rank == 0:
        return "but a scalar has no axes"
    return f"but an array of rank {rank} has axes {-rank} to {rank - 1}"


def array_dtype(dtype: Any) -> np.dtype[Any]:
    """Return the dtype that JAX gives for `dtype`, with its warning if 64-bit types are off."""
    return jax.eval_shape(lambda: jnp.zeros((), dtype)).dtype

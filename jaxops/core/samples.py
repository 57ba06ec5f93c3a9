"""Calls with random arrays, described by their shapes. Nothing is drawn until it is asked for."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jaxops.core.types import Shape


class Random(NamedTuple):
    """`draw` takes a NumPy generator."""

    shape: Shape
    draw: Callable[[Any], np.ndarray]
    remark: str = ""

    def __repr__(self) -> str:
        return f"{list(self.shape)}{self.remark}"


def normal(*shape: int, mean: float = 0, std: float = 1, dtype: Any = np.float32) -> Random:
    return Random(shape, lambda random: random.normal(mean, std, shape).astype(dtype))


def integers(*shape: int, below: int, dtype: Any = np.int32) -> Random:
    return Random(
        shape, lambda random: random.integers(0, below, shape).astype(dtype), f" < {below}"
    )


def flags(*shape: int) -> Random:
    return Random(shape, lambda random: random.random(shape) < 0.5)


def permutations(*shape: int) -> Random:
    """One along the last axis, for each position on the others."""
    return Random(shape, lambda random: random.random(shape).argsort(-1).astype(np.int32))


def key() -> Random:
    return Random((2,), lambda random: random.integers(0, 2**32, 2, np.uint32))


class Sample:
    """A call of `op`: its name in `jaxops`, such as `"image.resize"`, or a function."""

    def __init__(self, op: str | Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        self.op, self.args, self.kwargs = op, args, kwargs

    def __repr__(self) -> str:
        arguments = [*map(repr, self.args), *(f"{k}={v!r}" for k, v in self.kwargs.items())]
        return f"{getattr(self.op, '__name__', self.op)}({', '.join(arguments)})"

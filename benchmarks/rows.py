"""What a row of the benchmark is made of."""

import dataclasses
import enum
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np


class Mode(enum.Enum):
    EAGER = "eager"
    FORWARD = "forward"
    BOTH = "forward + backward"
    IN_PLACE = "in place"
    NUMPY = "NumPy"
    PEER = "another library"


@dataclasses.dataclass(frozen=True)
class Rival:
    """Another way to the same result. It runs in its row's mode unless it has its own."""

    label: str
    function: Callable[..., Any]
    target: float | None = None
    mode: Mode | None = None
    same_result: bool = True  # false for a yardstick that does other work


@dataclasses.dataclass(frozen=True)
class Row:
    work: str
    mode: Mode
    inputs: Callable[[], Sequence[Any]]  # called only if the row runs
    ours: Callable[..., Any]
    rivals: Sequence[Rival]


LEVEL = 0.8
SIDES = 32, 1024  # of the small and the large matrix


def beside_jax(
    name: str,
    ours: Callable[..., Any],
    label: str,
    theirs: Callable[..., Any],
    inputs: Callable[[int], Sequence[Any]] = lambda n: [normal(n, n)],
    mode: Mode = Mode.BOTH,
    target: float | None = LEVEL,
) -> list[Row]:
    """Return a small and a large row. `inputs` takes the side of the main array."""
    rivals = [Rival(f"`{label}`", theirs, target)]
    return [Row(f"{name}, {size(n, n)}", mode, partial(inputs, n), ours, rivals) for n in SIDES]


def normal(*shape: int, dtype: Any = np.float32, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape, np.float32).astype(dtype)


def integers(below: int, *shape: int) -> np.ndarray:
    return np.random.default_rng(1).integers(0, below, shape, np.int32)


def permutations(*shape: int) -> np.ndarray:
    """Return a random permutation along the last axis."""
    return np.random.default_rng(0).random(shape).argsort(-1).astype(np.int32)


def size(*shape: int) -> str:
    return " x ".join(f"{n:,}" for n in shape)

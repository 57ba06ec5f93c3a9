"""What a row of the benchmark is made of."""

import dataclasses
import enum
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


class Mode(enum.Enum):
    EAGER = "eager"
    FORWARD = "forward"
    BOTH = "forward + backward"
    IN_PLACE = "in place"
    NUMPY = "NumPy"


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


def normal(*shape: int, dtype: Any = np.float32, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape, np.float32).astype(dtype)


def permutations(*shape: int) -> np.ndarray:
    """Return a random permutation along the last axis."""
    return np.random.default_rng(0).random(shape).argsort(-1).astype(np.int32)


def size(*shape: int) -> str:
    return " x ".join(f"{n:,}" for n in shape)

"""What a row of the benchmark is made of."""

import dataclasses
import enum
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np

import jaxops as jo


class Mode(enum.Enum):
    EAGER = "eager"
    FORWARD = "forward"
    BOTH = "forward + backward"
    IN_PLACE = "in place"
    STEP = "training step"
    GRADIENT = "gradient step"
    LOSS = "loss alone"
    LOADED = "gradient of a file"
    PRETRAINED = "gradient of an export"
    INFERENCE = "inference"
    LOADING = "loading"
    MEMORY = "compiled, and not run"
    NUMPY = "NumPy"
    PEER = "another library"


@dataclasses.dataclass(frozen=True)
class Rival:
    """Another way to the same result. It runs in its row's mode unless it has its own."""

    label: str
    function: Callable[..., Any]
    mode: Mode | None = None
    same_result: bool = True  # false for a yardstick that does other work


@dataclasses.dataclass(frozen=True)
class Row:
    work: str
    mode: Mode
    inputs: Callable[..., Any]  # called only if the row runs
    ours: Callable[..., Any]
    rivals: Sequence[Rival]
    usual: "Row | None" = None  # the same work at a tenth of this size, to measure growth from


SIDES = 32, 1024  # of the small and the large matrix
SLOW_SIDES = 32, 256  # for ops that iterate or factorise


def beside_jax(
    name: str,
    ours: Callable[..., Any],
    label: str,
    theirs: Callable[..., Any],
    inputs: Callable[[int], Sequence[Any]] = lambda n: [normal(n, n)],
    mode: Mode = Mode.BOTH,
    sides: Sequence[int] = SIDES,
) -> list[Row]:
    """Return a small and a large row. `inputs` takes the side of the main array."""
    rivals = [Rival(f"`{label}`", theirs)]
    return [Row(f"{name}, {size(n, n)}", mode, partial(inputs, n), ours, rivals) for n in sides]


def normal(*shape: int, dtype: Any = np.float32, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape, np.float32).astype(dtype)


def integers(below: int, *shape: int) -> np.ndarray:
    return np.random.default_rng(1).integers(0, below, shape, np.int32)


def permutations(*shape: int) -> np.ndarray:
    """Return a random permutation along the last axis."""
    return np.random.default_rng(0).random(shape).argsort(-1).astype(np.int32)


def size(*shape: int) -> str:
    return " x ".join(f"{n:,}" for n in shape)


def near_one(*shape: int, seed: int = 0) -> np.ndarray:
    return 1 + normal(*shape, seed=seed) / 50


def probabilities(n: int) -> list[np.ndarray]:
    return [near_one(n, n, seed=seed) / 2 for seed in range(2)]


def same_name(
    library: Any,
    names: str,
    arity: int,
    mode: Mode = Mode.BOTH,
    inputs: Any = None,
    sides: Sequence[int] = SIDES,
    **options: Any,
) -> list[Row]:
    """Compare each op with the function of the same name, by default on positive numbers."""
    prefix = library.__name__.replace("jax.numpy", "jnp").removeprefix("jax.")
    ours = jo.linalg if library is jnp.linalg else jo
    return [
        row
        for name in names.split()
        for row in beside_jax(
            f"`{name}`",
            partial(getattr(ours, name), **options),
            f"{prefix}.{name}",
            partial(getattr(library, name), **options),
            inputs or (lambda n: [near_one(n, n, seed=seed) for seed in range(arity)]),
            mode,
            sides=sides,
        )
    ]

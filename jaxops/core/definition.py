"""The parts of an op, as its author declared them."""

import contextlib
import dataclasses
import inspect
from collections.abc import Callable, Iterator
from typing import Any, Literal

import jax

from jaxops.core.dispatcher import Preferences, preferences
from jaxops.core.errors import blaming
from jaxops.core.flags import inside_an_op
from jaxops.core.implementation import Thresholds
from jaxops.core.parameters import Parameters, require_among
from jaxops.core.types import Arguments

FRAMEWORKS = ("nd4j", "tensorflow", "onnx")


def known_framework(framework: str) -> str:
    if framework not in FRAMEWORKS:
        raise ValueError(f"framework must be one of {', '.join(FRAMEWORKS)}, got {framework!r}")
    return framework


class Hook:
    """A function that asks for the arguments it needs by naming them as its parameters."""

    def __init__(self, function: Callable[..., Any], offered: tuple[str, ...], skip: int = 0):
        self.function = function
        self.needs = tuple(inspect.signature(function).parameters)[skip:]
        with blaming(f"parameters{' after the cotangent' * skip} are matched by name"):
            require_among(self.needs, offered)

    def __call__(self, arguments: Arguments, *leading: Any) -> Any:
        return self.function(*leading, *map(arguments.__getitem__, self.needs))


@dataclasses.dataclass(frozen=True, eq=False)
class Definition:
    """See `jaxops.op` and the methods of `jaxops.Op` for the meaning of each part."""

    name: str
    forward: Callable[..., Any]
    parameters: Parameters
    differentiable: tuple[str, ...]
    staged_by: str | None
    wide: bool
    upcast: bool | Literal["sums"]
    linear: tuple[tuple[str, ...], ...]
    overflows: bool
    family: str | None
    exported: bool
    namespace: str | None
    backward: Hook | None = None
    forward_pass: Hook | None = None
    saves: tuple[tuple[str, Hook], ...] = ()
    prepare: Hook | None = None
    measure: Hook | None = None
    requires: Hook | None = None
    index_range: Hook | None = None
    overwrite: Hook | None = None
    beats_jax: tuple[Hook, Thresholds, tuple[str, ...]] | None = None
    preferences: Preferences | None = None  # those under which it was called

    @contextlib.contextmanager
    def flags(self) -> Iterator[None]:
        """Set JAX's flags for a part of the op. Transforms trace those after the call returns."""
        with (
            inside_an_op(),
            jax.enable_x64(self.wide or jax.enable_x64.value),
            preferences(self.preferences),
        ):
            yield

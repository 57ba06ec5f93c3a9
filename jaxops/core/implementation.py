"""What a named implementation declares. The dispatcher, tests, benchmark and docs all read this."""

import dataclasses
import types
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from jaxops.core.samples import Sample

PLAIN = "plain"
ACCELERATORS = "cuda", "rocm", "tpu"

# A dispatched function's arguments as attributes, with `dtype`, that of its first array.
Call: TypeAlias = types.SimpleNamespace


class Thresholds(types.SimpleNamespace):
    """Sizes by name, and the versions of JAX that they were measured on."""

    def __init__(self, *measured_on: str, **sizes: float) -> None:
        super().__init__(measured_on=measured_on, **sizes)


def always(call: Call) -> bool:
    return True


def never(call: Call) -> bool:
    return False


@dataclasses.dataclass(frozen=True, eq=False)
class Implementation:
    """Another way to compute one or more functions that are `@dispatched`.

    The predicates may read the shapes and dtypes of a call's arrays, but not their values.

    Args:
        name: What `jaxops.prefer` calls it.
        summary: A sentence for the docs.
        samples: Calls of ops that reach all of its code, on each side of its thresholds.
        platforms: Where it may run. `None` is anywhere.
        needs_whole_arrays: Whether to keep sharded, symbolic and empty arrays from it.
        supports: Gives `True` if it is right for a call, or else the reason why not.
        is_faster: Says whether it beats the plain function. If that depends on the size of a
            `vmap`, it gives a function, which the dispatcher calls for a traced flag.
        thresholds: The sizes that it and its predicates compare with.
        beats_jax: Says whether, where it is faster, it also beats JAX's own spelling with
            autodiff. `accelerate` then uses the op.
    """

    name: str
    summary: str
    _: dataclasses.KW_ONLY
    samples: Sequence[Sample]
    platforms: Sequence[str] | None = ("cpu",)
    needs_whole_arrays: bool = True
    supports: Callable[[Call], bool | str] = always
    is_faster: Callable[[Call], bool | Callable[[], Any]] = always
    thresholds: Thresholds | None = None
    beats_jax: Callable[[Call], bool] = always

    def runs_on(self, platform: str | None) -> bool:
        return self.platforms is None or platform in self.platforms

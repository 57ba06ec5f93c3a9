"""Accelerating a module of Equinox, NNX or Keras, which stays a module with the same weights."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from jaxops.rewriting import keras

# Takes a method, and returns it accelerated.
Transform = Callable[[Callable[..., Any]], Any]


def is_module(x: Any) -> bool:
    kinds = ("equinox", "Module"), ("flax.nnx", "Pytree")
    known = tuple(getattr(sys.modules[name], kind) for name, kind in kinds if name in sys.modules)
    return isinstance(x, known) or keras.is_layer(x)


def with_accelerated_call(module: Any, transform: Transform) -> Any:
    """Return an object of a subclass. The two share their attributes, so neither goes stale."""
    method = "call" if keras.is_layer(module) else "__call__"
    base: Any = type(module)
    keras.forget_compiled_steps(module)
    return _sharing_attributes(_subclass(base, method, transform), module)


def _sharing_attributes(kind: Any, module: Any) -> Any:
    twin = object.__new__(kind)
    object.__setattr__(twin, "__dict__", vars(module))
    return twin


@functools.cache
def _subclass(base: Any, method: str, transform: Transform) -> Any:
    @functools.wraps(getattr(base, method))
    def inherited(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(base, method)(self, *args, **kwargs)  # a notebook may have replaced it

    def explain(self: Any, *args: Any, **kwargs: Any) -> Any:
        """Say what is rewritten for such arguments, and why the other layers are left."""
        plain = _sharing_attributes(base, self)
        return transform(base.__call__).explain(plain, *args, **kwargs)

    # `jax.jit` hashes its function, which Equinox does by the weights, and so cannot.
    members = {
        "__module__": base.__module__,
        "__hash__": object.__hash__,
        method: transform(inherited),
    }
    if method == "call":  # Keras saves the name of this class
        members["__class__"] = property(lambda _: base)
    if not hasattr(base, "explain"):
        members["explain"] = explain
    return type(base)(base.__name__, (base,), members)

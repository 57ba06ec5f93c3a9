"""What Keras needs of `accelerate`. Its objects exist only if the user has imported it."""

import sys
from collections.abc import Callable
from typing import Any

import jax


def is_layer(x: Any) -> bool:
    return "keras" in sys.modules and isinstance(x, sys.modules["keras"].Layer)


def forget_compiled_steps(module: Any) -> None:
    """A model keeps the steps that `fit` has compiled, which are bound to its old `call`."""
    for name in ("train_function", "test_function", "predict_function"):
        if is_layer(module) and getattr(module, name, None):
            setattr(module, name, None)


def keeping_masks(transform: Callable[..., Any], f: Callable[[], Any]) -> Any:
    """Return `transform(f)`. Keras ties a padding mask to the very object that a layer returns."""
    if not (masking := sys.modules.get("keras.src.backend.common.masking")):
        return transform(f)

    def with_masks() -> tuple[Any, list[Any]]:
        out = f()
        return out, [*map(masking.get_keras_mask, _arrays_in(out))]

    out, masks = transform(with_masks)
    for y, mask in zip(_arrays_in(out), masks, strict=True):
        if mask is not None:
            masking.set_keras_mask(y, mask)
    return out


def _arrays_in(tree: Any) -> list[Any]:
    return [leaf for leaf in jax.tree.leaves(tree) if isinstance(leaf, jax.Array)]

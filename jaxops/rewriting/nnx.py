"""Carrying what a function does to the objects of Flax's NNX out of its trace, as NNX's own
transforms do. NNX is never imported here: its objects exist only if the user has done that.
"""

import operator
import sys
from collections.abc import Callable
from typing import Any

import jax

NNX = "flax.nnx"


def objects_in(tree: Any) -> list[Any]:
    """Return the modules and variables."""
    if not (nnx := sys.modules.get(NNX)):
        return []
    kinds = nnx.Pytree | nnx.Variable
    leaves = jax.tree.leaves(tree, lambda node: isinstance(node, kinds))
    return [leaf for leaf in leaves if isinstance(leaf, kinds)]


def on_pure(f: Callable[..., Any]) -> Callable[..., Any]:
    """Return `f` as a function of what `with_pure` passes it."""

    def pure_function(*pure: Any) -> Any:
        nnx = sys.modules[NNX]
        args = nnx.from_tree(pure, ctxtag=__name__, is_inner=True)
        objects = objects_in(args)
        before = [jax.tree.flatten(nnx.split(each)) for each in objects]
        out = f(*args)
        # An object from outside a surrounding transform may be read, but not written back.
        changed = [each for each, was in zip(objects, before, strict=True) if _differs(each, *was)]
        return nnx.to_tree((changed, out), ctxtag=__name__)

    return pure_function


def _differs(node: Any, arrays: list[Any], structure: Any) -> bool:
    now, structure_now = jax.tree.flatten(sys.modules[NNX].split(node))
    return structure_now != structure or any(map(operator.is_not, now, arrays))


def with_pure(function: Callable[..., Any], *args: Any, updates: bool = True) -> Any:
    """Call `function` on pytrees. If it `updates`, it gives the results of `on_pure`."""
    nnx = sys.modules[NNX]
    with nnx.update_context(__name__):
        out = function(*nnx.to_tree(args, ctxtag=__name__))
        return nnx.from_tree(out, ctxtag=__name__, is_inner=False)[1] if updates else out

"""Values of one dtype or shape that are written into, or meet, an array of another."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.checks import Requirement, all_of
from jaxops.core.errors import describe, first_element
from jaxops.core.precision import computable
from jaxops.core.types import Shape


def cast_to(dtype: Any, name: str, value: Array) -> Array:
    """Give `value` the dtype, which may round a float. `representable` guards the integers."""
    if value.dtype.kind == "c":
        fits = jnp.issubdtype(dtype, jnp.complexfloating)
    else:
        fits = value.dtype.kind in "biu" or jnp.issubdtype(dtype, jnp.inexact)
    if not fits:
        raise TypeError(
            f"{name} is {describe(value)}, which {jnp.dtype(dtype)} cannot hold; cast it first"
        )
    return value.astype(dtype)


def promoted(*arrays: Array) -> list[Array]:
    """Give the factors of a product one dtype, in which booleans count."""
    dtype = computable(jnp.result_type(*arrays))
    return [x.astype(int if dtype == np.bool_ else dtype) for x in arrays]


def broadcasts(own: Shape, shape: Shape) -> bool:
    sizes = zip(own[::-1], shape[::-1], strict=False)
    return len(own) <= len(shape) and all(n in (1, needed) for n, needed in sizes)


def require_broadcasts(name: str, x: Any, shape: Shape) -> None:
    if not broadcasts(x.shape, shape):
        raise ValueError(f"{name} is {describe(x)}, which does not broadcast to {list(shape)}")


def require_mask(name: str, x: Any, shape: Shape) -> None:
    """Refuse numbers, since a mask of 0 and `-inf` would be read the wrong way round."""
    if x.dtype != np.bool_:
        raise TypeError(f"{name} must hold booleans, got {x.dtype}")
    require_broadcasts(name, x, shape)


def survives(value: Any, dtype: np.dtype[Any]) -> Any:
    """Say which integers, in a NumPy or a JAX array, keep their values in `dtype`."""
    cast = value.astype(dtype)
    return (cast.astype(value.dtype) == value) & ((cast < 0) == (value < 0))


def representable(name: str, value: Any, like: Any) -> Requirement | None:
    """Require that integers keep their values in the dtype of `like`."""
    source, target = jnp.result_type(value), jnp.result_type(like)
    if not (_is_whole(source) and _is_whole(target)) or _holds_all_of(target, source):
        return None
    return _all_survive(name, value, target)


def promotable(**operands: Any) -> Requirement | None:
    """Require that integers keep their values in the dtype that they are all promoted to.

    That of an array wins over a Python number's, and JAX has none for both int32 and uint32. An
    operand may be a list of arrays.
    """
    named = {
        name + jax.tree_util.keystr(place): value
        for name, tree in operands.items()
        for place, value in jax.tree.leaves_with_path(tree)
    }
    if not all(_is_whole(jnp.result_type(value)) for value in named.values()):
        return None
    common = _common_dtype(*named.values())
    return all_of(
        *(
            _all_survive(name, value, common)
            for name, value in named.items()
            if not _holds_all_of(common, jnp.result_type(value))
        )
    )


def both_fit(x: Any, y: Any) -> Requirement | None:
    """`promotable`, for an op whose operands are called `x` and `y`."""
    return promotable(x=x, y=y)


def promotable_in_sum(combine: Callable[[Any, Any], Any], x: Any, y: Any) -> Requirement | None:
    """Like `promotable`, but a term may wrap if the result is true, as for a uint8 5 plus -1."""
    if not (terms := promotable(x=x, y=y)):
        return None
    common = _common_dtype(x, y)
    if not _is_whole(common):
        return terms
    # Numbers that are known to fit, or to leave no result that does, settle it without the rest.
    reach = 2 ** jnp.iinfo(common).bits
    if all(type(n) is int for n in terms.values) and (
        not terms.fault(*map(np.asarray, terms.values)) or max(map(abs, terms.values)) >= reach
    ):
        return terms

    def is_good(x: Any, y: Any) -> Any:
        wrapped = combine(x.astype(common), y.astype(common)).astype(np.float32)
        is_true = abs(combine(x.astype(np.float32), y.astype(np.float32)) - wrapped) < reach / 2
        return is_true | (survives(x, common) & survives(y, common))

    def fault(x: np.ndarray, y: np.ndarray) -> str | None:
        with np.errstate(over="ignore"):
            bad = ~is_good(x, y)
        for name, term in zip("xy", np.broadcast_arrays(x, y), strict=True):
            if found := first_element(name, term, bad & ~survives(term, common)):
                return f"{found}, which {common} cannot hold"
        return None

    return Requirement((x, y), is_good, fault)


def _common_dtype(*integers: Any) -> np.dtype[Any]:
    """`jnp.result_type` does not see that a `jax.ShapeDtypeStruct` is weakly typed."""
    return jnp.result_type(*(0 if getattr(x, "weak_type", False) else x for x in integers))


def _is_whole(dtype: np.dtype[Any]) -> bool:
    return dtype == np.bool_ or jnp.issubdtype(dtype, jnp.integer)


def _holds_all_of(target: np.dtype[Any], source: np.dtype[Any]) -> bool:
    return _is_whole(target) and np.can_cast(source, target)


def _all_survive(name: str, value: Any, target: np.dtype[Any]) -> Requirement:
    def fault(value: np.ndarray) -> str | None:
        bad = first_element(name, value, ~survives(value, target))
        return bad and f"{bad}, which {target} cannot hold"

    return Requirement((value,), lambda value: survives(value, target).all(), fault)

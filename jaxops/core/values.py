"""Turning what a caller passes into an array, or into a value that is known when tracing."""

import dataclasses
import reprlib
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.core.compat import Tracer
from jaxops.core.errors import NotStaticError, first_element

PYTHON_NUMBERS = frozenset({bool, int, float, complex})


_LONGEST_ATTRIBUTE = 2**22  # values, each of which becomes a Python number


SIMPLE = frozenset({bool, int, str, type(None)})


@dataclasses.dataclass(frozen=True)
class Slice:
    """How a `slice` in an attribute arrives, since Python 3.11 cannot hash one."""

    start: Any
    stop: Any
    step: Any


@jax.tree_util.register_static
class Constant:
    """Host data that an op receives as it is, and not as an array in the program."""

    def __init__(self, value: Any) -> None:
        array, self.weak_type = np.array(value), type(value) in PYTHON_NUMBERS
        self.value = value if self.weak_type else array
        self.shape, self.dtype = array.shape, array.dtype
        self._key = type(value), self.shape, self.dtype, array.tobytes()

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and self._key == other._key


def is_jax_array(value: Any) -> bool:
    return hasattr(value, "aval")  # isinstance(value, jax.Array) takes ten times as long


def plain_number(value: Any) -> str | None:
    """Return the kind (`"b"`, `"i"` or `"f"`) of a lone number, which `jit` may have traced."""
    if isinstance(value, bool | int | float | np.generic):
        return np.asarray(value).dtype.kind.replace("u", "i")
    is_lone = isinstance(value, Tracer) and value.shape == () and value.weak_type
    return value.dtype.kind if is_lone else None


def holds_tracer(tree: Any) -> bool:
    return any(isinstance(leaf, Tracer) for leaf in jax.tree.leaves(tree))


def as_array(name: str, value: Any) -> Any:
    """Return an array or a Python number. Host data stays on the host, at its full width."""
    if hasattr(value, "aval") or type(value) is Constant:
        return value
    if type(value) is int and not -(2**63) <= value < 2**63:
        return np.asarray(value) if 0 < value < 2**64 else float(value)
    # Python numbers stay weakly typed, and masked arrays are left for JAX to refuse.
    if type(value) in PYTHON_NUMBERS or isinstance(value, np.ma.MaskedArray):
        return value
    if hasattr(value, "__jax_array__") or jax.export.is_symbolic_dim(value):
        return jnp.asarray(value)
    try:
        array = np.asarray(value)
    except jax.errors.TracerArrayConversionError:
        return jnp.asarray(value)
    if not (array.dtype.kind in "biufc" or jnp.issubdtype(array.dtype, jnp.number)):
        got = f"an array of {array.dtype}" if array.ndim else reprlib.repr(value)
        raise TypeError(f"{name} must be an array of numbers or booleans, got {got}")
    return array


def as_indices(name: str, value: Any) -> Any:
    array = as_array(name, value)
    if not is_jax_array(array):
        array = np.asarray(array) if np.size(array) else np.zeros(np.shape(array), np.int32)
    if array.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, got {array.dtype}")
    return array


def without_wrapping(name: str, value: Any, saturate: bool = False) -> Any:
    """Stop JAX from silently wrapping host integers on their way to 32 bits.

    They are refused, or saturated: an index that is out of range then stays out of range.
    """
    if isinstance(value, list):
        return [without_wrapping(f"{name}[{i}]", x, saturate) for i, x in enumerate(value)]
    if (
        not isinstance(value, np.ndarray | int)
        or (array := np.asarray(value)).dtype.kind not in "iu"
    ):
        return value
    limits = np.iinfo(jax.dtypes.canonicalize_dtype(array.dtype))
    if limits.dtype == array.dtype:
        return value
    if saturate:
        return array.clip(limits.min, limits.max)
    if fault := first_element(name, array, (array < limits.min) | (array > limits.max)):
        raise ValueError(
            f"{fault}, which does not fit {limits.dtype}; set jax_enable_x64 to keep it"
        )
    return value


def loses_digits(operands: list[Any]) -> bool:
    """Say whether JAX would round host float64 values, with no narrower float array beside them."""
    wide = []
    for x in operands:
        if type(x) is float or (type(x) is np.ndarray and x.dtype == np.float64):
            wide.append(np.asarray(x))
        elif hasattr(x, "dtype") and getattr(x.dtype, "kind", None) not in ("b", "i", "u"):
            return False
    if not wide or jax.enable_x64.value:
        return False
    with np.errstate(over="ignore", under="ignore"):
        return any(((x.astype(np.float32) != x) & (x == x)).any() for x in wide)


def in_32_bits(y: jax.Array) -> jax.Array:
    """Give a result the dtype that it has while JAX's 64-bit types are off."""
    return y.astype(f"{y.dtype.kind}4") if y.itemsize == 8 and y.dtype.kind in "iuf" else y


def freeze(name: str, value: Any) -> Any:
    """Return one hashable spelling of an attribute, so that all its spellings compile once."""
    if type(value) in SIMPLE:
        return value
    if type(value) in (tuple, list, range):
        return tuple([freeze(name, each) for each in value])
    if type(value) is slice:
        return Slice(*freeze(name, (value.start, value.stop, value.step)))
    if isinstance(value, Tracer):
        raise NotStaticError(
            f"{name} must be known when tracing, but it is traced. Pass a Python value: close over"
            " it, or name it in jax.jit(..., static_argnames=...)"
        )
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        if value.size > _LONGEST_ATTRIBUTE:
            raise ValueError(f"{name} has {value.size} values; the limit is {_LONGEST_ATTRIBUTE}")
        return freeze(name, value.tolist())
    try:
        hash(value)
    except TypeError:
        raise TypeError(f"{name} must be hashable, got {value!r}") from None
    return value


def constant(name: str, value: Any) -> tuple[Any, ...]:
    """Return, as a flat tuple, the values of an input that the op needs at trace time."""
    return tuple(jax.tree.leaves(freeze(name, value)))


def scalar(name: str, value: Any) -> Any:
    if len(values := constant(name, value)) != 1:
        raise ValueError(f"{name} must be one number, got {list(values)}")
    return values[0]

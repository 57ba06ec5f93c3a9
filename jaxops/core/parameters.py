"""Sorting a call's arguments into operands, which are traced, and attributes, which are not."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.core.compat import Tracer
from jaxops.core.errors import NotStaticError, first_element
from jaxops.core.types import Arguments

_PYTHON_NUMBERS = frozenset({bool, int, float, complex})
_LONGEST_ATTRIBUTE = 2**22  # values, each of which becomes a Python number
_SIMPLE = frozenset({bool, int, str, type(None)})

# All that is known of a call before its operands' values are: `(name, value, spelling)` for each
# attribute, `(name, *type)` for each array and `(name, (type, ...))` for each list of arrays, where
# a type is `(shape, dtype, weak_type)`. Plain tuples hash quickly.
Form: TypeAlias = tuple[tuple[Any, ...], ...]


@dataclasses.dataclass(frozen=True)
class Slice:
    """How a `slice` in an attribute arrives, since Python 3.11 cannot hash one."""

    start: Any
    stop: Any
    step: Any


class Parameters:
    """The parameters of an op's forward function, and the role of each."""

    def __init__(
        self,
        forward: Callable[..., Any],
        arrays: tuple[str, ...] | None,
        traceable: tuple[str, ...],
        lists: tuple[str, ...],
        indices: tuple[str, ...],
    ) -> None:
        self._signature = inspect.signature(forward)
        every = self._signature.parameters.values()
        if any(p.kind not in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) for p in every):
            raise TypeError("every parameter must be one that can be passed by name")
        self.names = tuple(p.name for p in every)
        positional = [p.name for p in every if p.kind is p.POSITIONAL_OR_KEYWORD]
        self.defaults = {p.name: p.default for p in every if p.default is not p.empty}
        if arrays is None:
            arrays = tuple(name for name in positional if name not in self.defaults)
        require_among(arrays + traceable, self.names)
        require_among(lists + indices, arrays)
        self.arrays, self.lists, self.indices = arrays, lists, indices
        self._traceable = traceable
        self._layouts: dict[tuple[Any, ...], tuple[tuple[str, ...], tuple[Any, ...]]] = {}

    def bind(self, args: tuple[Any, ...], kwargs: Arguments) -> Iterator[tuple[str, Any]]:
        """Name the arguments, defaults included."""
        form = (len(args), *kwargs)
        if form not in self._layouts:  # `Signature.bind` costs as much as a small op
            self._signature.bind(*args, **kwargs)
            given = (*self.names[: len(args)], *kwargs)
            rest = {name: value for name, value in self.defaults.items() if name not in given}
            self._layouts[form] = (*given, *rest), tuple(rest.values())
        names, defaults = self._layouts[form]
        return zip(names, (*args, *kwargs.values(), *defaults))  # noqa: B905

    def split(self, args: tuple[Any, ...], kwargs: Arguments) -> tuple[Arguments, Form]:
        """Return the operands, as arrays, and the form of the call."""
        operands: Arguments = {}
        form: list[tuple[Any, ...]] = []
        for name, value in self.bind(args, kwargs):
            if name not in self.arrays or (value is None and name in self.defaults):
                if type(value) in _SIMPLE:
                    form.append((name, value, type(value)))
                    continue
                try:
                    form.append(spell(name, freeze(name, value)))
                    continue
                except TypeError:
                    if name not in self._traceable or not holds_tracer(value):
                        raise
            convert = as_indices if name in self.indices else as_array
            if name in self.lists:
                operands[name] = [convert(f"{name}[{i}]", x) for i, x in _numbered(name, value)]
                form.append((name, tuple(map(_type_of, operands[name]))))
            else:
                operands[name] = convert(name, value)
                form.append((name, *_type_of(operands[name])))
        return operands, tuple(form)


def _type_of(x: Any) -> tuple[Any, Any, bool]:
    if type(x) in _PYTHON_NUMBERS:
        return (), type(x), True
    return x.shape, x.dtype, getattr(x, "weak_type", False)


def _numbered(name: str, arrays: Any) -> Iterator[tuple[int, Any]]:
    if not isinstance(arrays, list | tuple) and not getattr(arrays, "ndim", 0):
        raise TypeError(f"{name} must be a list of arrays, got {arrays!r}")
    if not len(arrays):
        raise ValueError(f"{name} must hold at least one array")
    return enumerate(arrays)


def spell(name: str, value: Any) -> tuple[str, Any, Any]:
    """Key an attribute so that 1 differs from 1.0 and True, and 0.0 from -0.0."""
    return name, value, repr(value) if type(value) in (float, complex, tuple) else type(value)


def read_form(form: Form) -> tuple[Arguments, Arguments]:
    """Return a `jax.ShapeDtypeStruct` for each operand, and the attributes."""

    def spec(shape: Any, dtype: Any, weak: bool) -> jax.ShapeDtypeStruct:
        dtype = jax.dtypes.canonicalize_dtype(dtype, allow_extended_dtype=True)
        return jax.ShapeDtypeStruct(shape, dtype, weak_type=weak)

    specs: Arguments = {}
    attributes = {}
    for name, *facts in form:
        match facts:
            case [value, _]:
                attributes[name] = value
            case [types]:
                specs[name] = [spec(*each) for each in types]
            case _:
                specs[name] = spec(*facts)
    return specs, attributes


def require_among(names: Iterable[str], known: tuple[str, ...]) -> None:
    for name in names:
        if name not in known:
            raise TypeError(f"{name!r} is not one of {', '.join(known)}")


def is_jax_array(value: Any) -> bool:
    return hasattr(value, "aval")  # isinstance(value, jax.Array) takes ten times as long


def holds_tracer(tree: Any) -> bool:
    return any(isinstance(leaf, Tracer) for leaf in jax.tree.leaves(tree))


def as_array(name: str, value: Any) -> Any:
    """Return an array or a Python number. Host data stays on the host, at its full width."""
    if hasattr(value, "aval"):
        return value
    if type(value) is int and not -(2**63) <= value < 2**63:
        return np.asarray(value) if 0 < value < 2**64 else float(value)
    # Python numbers stay weakly typed, and masked arrays are left for JAX to refuse.
    if type(value) in _PYTHON_NUMBERS or isinstance(value, np.ma.MaskedArray):
        return value
    if hasattr(value, "__jax_array__") or jax.export.is_symbolic_dim(value):
        return jnp.asarray(value)
    try:
        array = np.asarray(value)
    except jax.errors.TracerArrayConversionError:
        return jnp.asarray(value)
    if not (array.dtype.kind in "biufc" or jnp.issubdtype(array.dtype, jnp.number)):
        got = f"an array of {array.dtype}" if array.ndim else repr(value)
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


def freeze(name: str, value: Any) -> Any:
    """Return one hashable spelling of an attribute, so that all its spellings compile once."""
    if type(value) in _SIMPLE:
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

"""Sorting a call's arguments into operands, which are traced, and attributes, which are not."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import NoneType
from typing import Any, NamedTuple, TypeAlias, get_args

import jax

from jaxops.core.types import Arguments
from jaxops.core.values import PYTHON_NUMBERS, SIMPLE, as_array, as_indices, freeze, holds_tracer

# All that is known of a call before its operands' values are: `(name, value, spelling)` for each
# attribute, `(name, *type)` for each array and `(name, (type, ...))` for each list of arrays, where
# a type is `(shape, dtype, weak_type)`. Plain tuples hash quickly.
CallKey: TypeAlias = tuple[tuple[Any, ...], ...]


class Ambiguity(NamedTuple):
    """A parameter in whose position another library's function takes something else.

    Attributes:
        name: The parameter.
        arises: Takes the arguments given, by name, and says whether they could be meant either way.
        other: The other meaning, and how to spell it.
    """

    name: str
    arises: Callable[[Arguments], bool]
    other: str


class Parameters:
    """The parameters of an op's forward function, and the role of each."""

    def __init__(
        self,
        forward: Callable[..., Any],
        arrays: tuple[str, ...] | None,
        traceable: tuple[str, ...],
        lists: tuple[str, ...],
        indices: tuple[str, ...],
        exact: tuple[str, ...] = (),
        ambiguous: Sequence[Ambiguity] = (),
    ) -> None:
        self.signature = inspect.signature(forward)
        every = self.signature.parameters.values()
        if any(p.kind not in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) for p in every):
            raise TypeError(
                "every parameter must be one that can be passed by name; in place of *arrays,"
                " take a list and name it in op(lists=...)"
            )
        self.names = tuple(p.name for p in every)
        positional = [p.name for p in every if p.kind is p.POSITIONAL_OR_KEYWORD]
        self.defaults = {p.name: p.default for p in every if p.default is not p.empty}
        if arrays is None:
            arrays = tuple(name for name in positional if name not in self.defaults)
        require_among(arrays + traceable, self.names)
        require_among(lists + indices + exact, arrays)
        self.arrays, self.lists, self.indices, self.exact = arrays, lists, indices, exact
        annotated = [p.name for p in every if p.annotation in (bool, "bool")]
        self.flags = tuple(name for name in annotated if name not in arrays + traceable)
        self._optional = {
            *self.defaults,
            *(p.name for p in every if NoneType in get_args(p.annotation)),
        }
        self._traceable = traceable
        self._ambiguous = [(positional.index(each.name), each) for each in ambiguous]
        self._layouts: dict[tuple[Any, ...], tuple[tuple[str, ...], tuple[Any, ...]]] = {}

    def bind(self, args: tuple[Any, ...], kwargs: Arguments) -> Iterator[tuple[str, Any]]:
        """Name the arguments, defaults included."""
        key = (len(args), *kwargs)
        if key not in self._layouts:  # `Signature.bind` costs as much as a small op
            self.signature.bind(*args, **kwargs)
            given = (*self.names[: len(args)], *kwargs)
            rest = {name: value for name, value in self.defaults.items() if name not in given}
            self._layouts[key] = (*given, *rest), tuple(rest.values())
        names, defaults = self._layouts[key]
        return zip(names, (*args, *kwargs.values(), *defaults))  # noqa: B905

    def split(self, args: tuple[Any, ...], kwargs: Arguments) -> tuple[Arguments, CallKey]:
        """Return the operands, as arrays, and the key that caches know the call by."""
        for position, (name, arises, other) in self._ambiguous:
            if position < len(args) and arises(dict(zip(self.names, args, strict=False)) | kwargs):
                raise TypeError(
                    f"{args[position]!r} has two readings in this position. For {name}, write"
                    f" {name}=...; for {other}"
                )
        operands: Arguments = {}
        key: list[tuple[Any, ...]] = []
        for name, value in self.bind(args, kwargs):
            if name not in self.arrays or (value is None and name in self._optional):
                if type(value) in SIMPLE:
                    key.append((name, value, type(value)))
                    continue
                try:
                    key.append(attribute_key(name, freeze(name, value)))
                    continue
                except TypeError:
                    if name not in self._traceable or not holds_tracer(value):
                        raise
            convert = as_indices if name in self.indices else as_array
            if name in self.lists:
                operands[name] = [convert(f"{name}[{i}]", x) for i, x in _numbered(name, value)]
                key.append((name, tuple(map(_type_of, operands[name]))))
            else:
                operands[name] = convert(name, value)
                key.append((name, *_type_of(operands[name])))
        return operands, tuple(key)


def _type_of(x: Any) -> tuple[Any, Any, bool]:
    if type(x) in PYTHON_NUMBERS:
        return (), type(x), True
    return x.shape, x.dtype, getattr(x, "weak_type", False)


def _numbered(name: str, arrays: Any) -> Iterator[tuple[int, Any]]:
    if not isinstance(arrays, list | tuple) and not getattr(arrays, "ndim", 0):
        raise TypeError(f"{name} must be a list of arrays, got {arrays!r}")
    if not len(arrays):
        raise ValueError(f"{name} must hold at least one array")
    return enumerate(arrays)


def attribute_key(name: str, value: Any) -> tuple[str, Any, Any]:
    """Key an attribute so that 1 differs from 1.0 and True, and 0.0 from -0.0."""
    return name, value, repr(value) if type(value) in (float, complex, tuple) else type(value)


def read_key(key: CallKey) -> tuple[Arguments, Arguments]:
    """Return a `jax.ShapeDtypeStruct` for each operand, and the attributes."""

    def spec(shape: Any, dtype: Any, weak: bool) -> jax.ShapeDtypeStruct:
        dtype = jax.dtypes.canonicalize_dtype(dtype, allow_extended_dtype=True)
        return jax.ShapeDtypeStruct(shape, dtype, weak_type=weak)

    specs: Arguments = {}
    attributes = {}
    for name, *facts in key:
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

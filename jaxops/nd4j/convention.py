"""ND4J's calling convention: lists of arrays and of integer, float and boolean arguments."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import jax

from jaxops.core.errors import blaming
from jaxops.core.parameters import as_array, freeze
from jaxops.core.registry import get_op


@dataclasses.dataclass(frozen=True)
class Call:
    """The arguments of one ND4J op."""

    name: str
    inputs: tuple[Any, ...]
    iargs: tuple[int, ...]
    targs: tuple[float, ...]
    bargs: tuple[bool, ...]

    def take(self, kind: str, names: str, *defaults: Any) -> tuple[Any, ...]:
        """Return the `kind` arguments that `names` lists; the last ones may have defaults."""
        given, wanted = getattr(self, kind), names.split()
        missing = len(wanted) - len(given)
        if not 0 <= missing <= len(defaults):
            optional = f", the last {len(defaults)} optional" if defaults else ""
            raise TypeError(f"{kind} must be [{', '.join(wanted)}]{optional}; got {len(given)}")
        return (*given, *defaults[len(defaults) - missing :])

    def iarg(self, name: str, *default: Any) -> Any:
        """Return the one integer argument."""
        return self.take("iargs", name, *default)[0]


def constant(name: str, value: Any) -> tuple[Any, ...]:
    """Return, as a flat tuple, the values of an input that the op needs at trace time."""
    return tuple(jax.tree.leaves(freeze(name, value)))


def scalar(name: str, value: Any) -> Any:
    if len(values := constant(name, value)) != 1:
        raise ValueError(f"{name} must be one number, got {list(values)}")
    return values[0]


def number_for(x: Any, value: Any) -> Any:
    """Return a scalar to write into `x`. ND4J passes even whole numbers as floats."""
    if type(value) is float and value.is_integer() and as_array("x", x).dtype.kind in "iub":
        return int(value)
    return value.reshape(()) if getattr(value, "shape", ()) == (1,) else value


def dtype_of(code: int) -> Any:
    """Return the dtype that ND4J numbers `code`."""
    if code not in _DTYPES:
        raise ValueError(f"{code} is not the number of a dtype that JAX has")
    return _DTYPES[code]


_DTYPES = {
    1: "bool", 3: "float16", 5: "float32", 6: "float64", 7: "int8", 8: "int16", 9: "int32",
    10: "int64", 11: "uint8", 12: "uint16", 13: "uint32", 14: "uint64", 17: "bfloat16",
}  # fmt: skip


Translation: TypeAlias = Callable[[Call], Any]
_translations: dict[str, Translation] = {}


def translates(*names: str) -> Callable[[Translation], Translation]:
    """Register a function that runs the ND4J ops `names`."""

    def register(translation: Translation) -> Translation:
        for name in names:
            if _translations.setdefault(name, translation) is not translation:
                raise ValueError(f"{name} has a translation already")
        return translation

    return register


def call(
    name: str,
    inputs: Sequence[Any],
    iargs: Sequence[int] = (),
    targs: Sequence[float] = (),
    bargs: Sequence[bool] = (),
) -> Any:
    """Run the op that ND4J calls `name`, on arguments encoded as ND4J encodes them.

    An op with several results returns a list of them.

    >>> jo.nd4j.call("reverse", [jnp.arange(3)], iargs=[0])
    Array([2, 1, 0], dtype=int32)
    >>> jo.nd4j.call("reverse", [jnp.arange(3)])  # in ND4J, no axes means no change
    Array([0, 1, 2], dtype=int32)
    """
    op = get_op(name)
    with blaming(f"ND4J's {name}"):
        if not isinstance(inputs, list | tuple):
            raise TypeError(f"inputs must be a list of arrays, got {type(inputs).__name__}")
        arguments = Call(
            name,
            tuple(inputs),
            freeze("iargs", list(iargs)),
            tuple(targs),
            freeze("bargs", list(bargs)),
        )
        if name in _translations:
            return _translations[name](arguments)
        if arguments.iargs or arguments.targs or arguments.bargs:
            raise TypeError("takes only inputs, no iargs, targs or bargs")
        return op(*inputs)

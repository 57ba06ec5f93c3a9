"""ND4J's calling convention: lists of arrays and of integer, float and boolean arguments."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp

from jaxops.core.errors import NoOpNameFoundError, blaming
from jaxops.core.flags import usual_promotion
from jaxops.core.op import Op
from jaxops.core.registry import suggest
from jaxops.core.values import as_array, freeze
from jaxops.graph.translator import Translator
from jaxops.ops.math.casting import in_dtype


@dataclasses.dataclass(frozen=True)
class Call:
    """The arguments of one ND4J op, as a function from `translates` receives them.

    Attributes:
        name: The op's name.
        inputs: Its arrays.
        iargs: Its integer arguments.
        targs: Its float arguments.
        bargs: Its boolean arguments.
        dargs: ND4J's numbers for the dtypes of its results.
        key: A JAX random key, if one was given.

    Examples:
        >>> jo.nd4j.Call("roll", (), (2,), (), (), ()).take("iargs", "shift axis", 0)
        (2, 0)
    """

    name: str
    inputs: tuple[Any, ...]
    iargs: tuple[int, ...]
    targs: tuple[float, ...]
    bargs: tuple[bool, ...]
    dargs: tuple[int, ...]
    key: Any = None

    def take(self, kind: str, names: str, *defaults: Any) -> tuple[Any, ...]:
        """Return the `kind` arguments that `names` lists; the last ones may have defaults."""
        given, wanted = getattr(self, kind), names.split()
        missing = len(wanted) - len(given)
        if not 0 <= missing <= len(defaults):
            optional = f", the last {len(defaults)} optional" if defaults else ""
            raise TypeError(f"{kind} must be [{', '.join(wanted)}]{optional}; got {len(given)}")
        return (*given, *defaults[len(defaults) - missing :])

    def arrays(self, names: str) -> list[jax.Array]:
        """Return the inputs that `names` lists, as arrays."""
        pairs = zip(names.split(), self.take("inputs", names), strict=True)
        return [jnp.asarray(as_array(name, x)) for name, x in pairs]

    def iarg(self, name: str, *default: Any) -> Any:
        """Return the one integer argument."""
        return self.take("iargs", name, *default)[0]

    def dtype(self, default: Any) -> Any:
        """Return the dtype that is asked of the result."""
        return jax.dtypes.canonicalize_dtype(dtype_of(self.dargs[0])) if self.dargs else default


def number_for(x: Any, value: Any) -> Any:
    """Return a scalar to write into `x`. ND4J passes even whole numbers as floats."""
    if type(value) is float and value.is_integer() and as_array("x", x).dtype.kind in "iub":
        return int(value)
    return value.reshape(()) if getattr(value, "shape", ()) == (1,) else value


def dtype_of(code: int) -> Any:
    """Return the dtype that ND4J numbers `code`."""
    if code not in DTYPES:
        raise ValueError(f"{code} is not the number of a dtype that JAX has")
    return DTYPES[code]


DTYPES = {
    1: "bool", 3: "float16", 5: "float32", 6: "float64", 7: "int8", 8: "int16", 9: "int32",
    10: "int64", 11: "uint8", 12: "uint16", 13: "uint32", 14: "uint64", 17: "bfloat16",
}  # fmt: skip


Translation: TypeAlias = Callable[[Call], Any]
translator = Translator("nd4j")


def translates(*names: str) -> Callable[[Translation], Translation]:
    """Add an ND4J op for `call` and for SameDiff models, or replace the library's.

    Your function takes a `Call`, and returns an array or a list of them.

    Args:
        *names: The names of the ops.

    Returns:
        A decorator for the function.

    Raises:
        ValueError: If another function of yours has one of the names.

    Examples:
        >>> @jo.nd4j.translates("softshrink")
        ... def softshrink(call):
        ...     (x,), (margin,) = call.inputs, call.targs
        ...     return jo.relu(x - margin) - jo.relu(-x - margin)
    """
    return translator.users_entry(*names)


def call(
    name: str,
    inputs: Sequence[Any],
    iargs: Sequence[int] = (),
    targs: Sequence[float] = (),
    bargs: Sequence[bool] = (),
    *,
    dargs: Sequence[int] = (),
    key: Any = None,
) -> Any:
    """Run the op that ND4J calls `name`, on arguments encoded as ND4J encodes them.

    Args:
        name: The op's name in ND4J.
        inputs: A list of its arrays.
        iargs: Its integer arguments.
        targs: Its float arguments.
        bargs: Its boolean arguments.
        dargs: ND4J's number for the result's dtype, such as 5 for float32.
        key: A JAX random key, for an op that draws random numbers.

    Returns:
        An array, or a list of them if the op has several results.

    Gradient:
        That of the jaxops ops that it runs.

    Raises:
        NoOpNameFoundError: If no op has that name, or it is one that jaxops refuses.
        TypeError: If the arguments are not those that the op takes.

    Examples:
        >>> jo.nd4j.call("reverse", [jnp.arange(3)], iargs=[0])
        Array([2, 1, 0], dtype=int32)
        >>> jo.nd4j.call("reverse", [jnp.arange(3)])  # in ND4J, no axes means no change
        Array([0, 1, 2], dtype=int32)
    """
    if not (function := translator.find(name)):
        if reason := translator.refused.get(name):
            raise NoOpNameFoundError(f"ND4J's {name} is refused: {reason}")
        raise NoOpNameFoundError(
            f"no op has the nd4j name {name!r}{suggest(name, translator.library)}"
        )
    with blaming(f"ND4J's {name}"), usual_promotion():
        if not isinstance(inputs, list | tuple):
            raise TypeError(f"inputs must be a list of arrays, got {type(inputs).__name__}")
        arguments = Call(
            name,
            tuple(inputs),
            freeze("iargs", list(iargs)),
            tuple(targs),
            freeze("bargs", list(bargs)),
            freeze("dargs", list(dargs)),
            key,
        )
        y = _run(function, arguments)
        return in_dtype(y, arguments.dtype(None)) if dargs and hasattr(y, "dtype") else y


def as_if(
    name: str, inputs: Sequence[Any], iargs: Any = (), targs: Any = (), bargs: Any = ()
) -> Any:
    """Run the library's entry for `name`, whatever a user has put in its place."""
    return _run(translator.library[name], Call(name, tuple(inputs), iargs, targs, bargs, ()))


SYNONYMS: dict[str, str] = {}
FORMS: dict[str, str] = {}  # each scalar or broadcast form of an op of two arrays, and that op


def synonyms(**aliases: str) -> None:
    """Enter ND4J's other spellings of each name, which are given with spaces between them."""
    for name, spellings in aliases.items():
        SYNONYMS.update(dict.fromkeys(spellings.split(), name))
        translator.entry(*spellings.split())(_under_its_main_name)


def _under_its_main_name(call: Call) -> Any:
    name = SYNONYMS[call.name]
    return _run(translator.library[name], dataclasses.replace(call, name=name))


def _run(function: Callable[..., Any], call: Call) -> Any:
    if not isinstance(function, Op):
        return function(call)
    if call.iargs or call.targs or call.bargs:
        raise TypeError("takes only inputs, no iargs, targs or bargs")
    return function(*call.inputs)

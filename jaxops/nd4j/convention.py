"""ND4J's calling convention: lists of arrays and of integer, float and boolean arguments."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from jaxops.core.errors import blame
from jaxops.core.parameters import freeze
from jaxops.core.registry import get_op


@dataclasses.dataclass(frozen=True)
class Call:
    """The arguments of one ND4J op."""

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

    >>> jo.nd4j.call("reverse", [jnp.arange(3)], iargs=[0])
    Array([2, 1, 0], dtype=int32)
    >>> jo.nd4j.call("reverse", [jnp.arange(3)])  # in ND4J, no axes means no change
    Array([0, 1, 2], dtype=int32)
    """
    op = get_op(name)
    try:
        if not isinstance(inputs, list | tuple):
            raise TypeError(f"inputs must be a list of arrays, got {type(inputs).__name__}")
        arguments = Call(
            tuple(inputs), freeze("iargs", list(iargs)), tuple(targs), freeze("bargs", list(bargs))
        )
        if name in _translations:
            return _translations[name](arguments)
        if arguments.iargs or arguments.targs or arguments.bargs:
            raise TypeError("takes only inputs, no iargs, targs or bargs")
        return op(*inputs)
    except (TypeError, ValueError) as error:
        blame(f"ND4J's {name}", error)
        raise

"""One call of a function as a jaxpr, with all else that it did: its results, stores and error."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxops.core.compat import current_trace
from jaxops.rewriting.compat import is_traced_by
from jaxops.rewriting.state import places_holding

_NEEDS_A_VALUE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.NonConcreteBooleanIndexError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)


class _Pending:
    """It stands for one output of the jaxpr."""

    def __init__(self, number: int) -> None:
        self.number = number


class TracedCall:
    """The trace of `call(*specs)`, which may store arrays in whatever the `roots` lead to.

    Nothing is kept from one call to the next, so nothing that the function reads can be stale.
    """

    def __init__(self, call: Callable[..., Any], roots: Sequence[Any], *specs: Any) -> None:
        self._error: Exception | None = None

        def outputs(*arrays: Any) -> list[Any]:
            trace, out, tracers = current_trace(), None, list[Any]()

            def pending(x: Any) -> Any:
                if not is_traced_by(trace, x):
                    return x
                tracers.append(x)
                return _Pending(len(tracers) - 1)

            try:
                out = call(*arrays)
            except Exception as error:  # what it has stored so far must still get its value
                self._error = error
            leaves, self._structure = jax.tree.flatten(out)
            self._leaves = [*map(pending, leaves)]
            found = places_holding(lambda x: is_traced_by(trace, x), [*roots, *self._leaves])
            self.places = [place._replace(value=_mapped(pending, place.value)) for place in found]
            for place in self.places:
                place.write(place.value)
            return tracers

        self.jaxpr = jax.make_jaxpr(outputs)(*specs)

    def finish(self, outputs: Sequence[Any]) -> Any:
        """Take the values of the jaxpr's outputs, and end as the call would have."""

        def value(x: Any) -> Any:
            # A constant may come straight back, and not yet be one of JAX's arrays.
            return jnp.asarray(outputs[x.number]) if type(x) is _Pending else x

        for place in self.places:
            place.write(_mapped(value, place.value))
        self.raise_its_error()
        return jax.tree.unflatten(self._structure, map(value, self._leaves))

    def raise_its_error(self) -> None:
        if isinstance(self._error, _NEEDS_A_VALUE):
            raise TypeError(
                "accelerate: the function needs the value of an array that it computes, which"
                " tracing hides. Accelerate the part of it that jax.jit could take"
            ) from self._error
        if self._error:
            raise self._error


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """Go only through tuples, since any other container is changed in place."""
    if not issubclass(type(value), tuple):
        return function(value)
    return tuple.__new__(type(value), [_mapped(function, each) for each in value])

"""One call of a function as a jaxpr, with all else that it did: its results, stores and error."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxops.core.compat import current_trace
from jaxops.rewriting.compat import is_traced_by
from jaxops.rewriting.state import places_holding, reachable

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
    """The trace of `call(*specs)`, which may store arrays in whatever `call` leads to.

    Nothing is kept from one call to the next, so nothing that the function reads can be stale.
    """

    def __init__(self, call: Callable[..., Any], *specs: Any) -> None:
        self._error: BaseException | None = None
        before = places_holding(lambda _: True, reachable(call))
        self._before = {(id(place.owner), place.key): place for place in before}

        def outputs(*arrays: Any) -> list[Any]:
            trace, out, tracers = current_trace(), None, list[Any]()
            numbers: dict[int, int] = {}  # by each tracer's identity

            def pending(x: Any) -> Any:
                if not is_traced_by(trace, x):
                    return x
                if id(x) not in numbers:
                    numbers[id(x)] = len(tracers)
                    tracers.append(x)
                return _Pending(numbers[id(x)])

            try:
                out = call(*arrays)
            except BaseException as error:  # what it has stored so far must still get its value
                self._error = error
            leaves, self._structure = jax.tree.flatten(out)
            self._leaves = [*map(pending, leaves)]
            objects = reachable(call, *self._leaves)
            found = places_holding(lambda x: is_traced_by(trace, x), objects)
            self._places = [place._replace(value=_mapped(pending, place.value)) for place in found]
            for place in self._places:
                place.write(place.value)
            # A Keras layer knows the losses that it has added by a set of their identities.
            sets = (each for each in objects if issubclass(type(each), set))
            self._identities = [(s, i, numbers[i]) for s in sets for i in numbers.keys() & s]
            return tracers

        self.jaxpr = jax.make_jaxpr(outputs)(*specs)

    def finish(self, outputs: Sequence[Any]) -> Any:
        """Take the values of the jaxpr's outputs, and end as the call would have."""
        # A constant may come straight back, and not yet be one of JAX's arrays.
        outputs = [y if isinstance(y, jax.Array) else jnp.asarray(y) for y in outputs]

        def value(x: Any) -> Any:
            return outputs[x.number] if type(x) is _Pending else x

        for identities, old, _ in self._identities:
            identities.discard(old)
        for identities, _, number in self._identities:
            identities.add(id(outputs[number]))
        for place in self._places:
            place.write(_mapped(value, place.value))
        self.raise_its_error()
        return jax.tree.unflatten(self._structure, map(value, self._leaves))

    def undo(self) -> None:
        """Put back what the call has overwritten, where its outputs will get no values."""
        for place in self._places:
            earlier = self._before.get((id(place.owner), place.key))
            place.write(earlier and earlier.value)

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

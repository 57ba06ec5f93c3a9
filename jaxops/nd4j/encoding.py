"""Entries whose signatures spell out ND4J's encoding, so that the docs can be made from them."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.core.attributes import axis_set
from jaxops.core.values import as_array, constant, is_jax_array
from jaxops.graph.translator import F
from jaxops.nd4j.convention import Call, translator

Rest: TypeAlias = tuple[int, ...]

_ALL_AXES = 2**31 - 1
_KINDS = {int: "iargs", int | None: "iargs", float: "targs", float | None: "targs", bool: "bargs"}
_FROM_THE_CALL = "op", "key", "dtype"


class Encoded(NamedTuple):
    """A function, as an entry.

    Its positional parameters are the inputs. Its keyword-only ones are the iargs, targs and bargs,
    in order, as their annotations are `int`, `float` and `bool`; a `Rest` takes the iargs that are
    left. One called `op`, `key` or `dtype` gets the call's name, its key, or what `dargs` asks for.
    """

    function: Callable[..., Any]

    def __call__(self, call: Call) -> Any:
        kinds, keywords = _parameters(self.function), dict[str, Any]()
        for kind, parameters in kinds.items():
            if kind != "call":
                keywords |= _bound(call, kind, parameters)
        inputs = []
        for p in kinds["inputs"]:
            value = keywords.pop(p.name)
            given = value if p.kind is p.VAR_POSITIONAL else [value]
            inputs += [x if x is None else as_input(p.name, x) for x in given]
        for p in kinds["call"]:
            keywords[p.name] = _from_the_call(call, p)
        return self.function(*inputs, **keywords)

    def __str__(self) -> str:
        def spelt(p: inspect.Parameter) -> str:
            if _takes_the_rest(p):
                return f"{p.name}..."
            return p.name if p.default is p.empty else f"[{p.name}]"

        kinds = _parameters(self.function)
        parts = [
            f"{k}: {', '.join(map(spelt, ps))}" for k, ps in kinds.items() if ps and k != "call"
        ]
        return "; ".join(parts + ["a key"] * needs_a_key(self))


def encoded(*names: str) -> Callable[[F], F]:
    """Return a decorator that enters a function as `Encoded`."""

    def enter(function: F) -> F:
        entry: Any = Encoded(function)
        translator.entry(*names)(entry)
        return function

    return enter


def needs_a_key(entry: Any) -> bool:
    return isinstance(entry, Encoded) and "key" in inspect.signature(entry.function).parameters


def reduced_axes(x: Any, given: Any, listed: Rest) -> tuple[int, ...]:
    """Take the axes from an input if there is one. None, in either place, means all of them."""
    axes = constant("axes", listed if given is None else given)
    return axis_set(None if axes in ((), (_ALL_AXES,)) else axes, np.ndim(x))


def one_of(name: str, code: Any, *meanings: Any) -> Any:
    if code not in range(len(meanings)):
        raise ValueError(f"{name} must be from 0 to {len(meanings) - 1}, got {code}")
    return meanings[int(code)]


@functools.cache
def _parameters(function: Callable[..., Any]) -> dict[str, list[inspect.Parameter]]:
    kinds: dict[str, list[Any]] = {k: [] for k in ("inputs", "iargs", "targs", "bargs", "call")}
    for p in inspect.signature(function).parameters.values():
        if p.kind is not p.KEYWORD_ONLY:
            kinds["inputs"].append(p)
        elif p.name in _FROM_THE_CALL:
            kinds["call"].append(p)
        else:
            kinds["iargs" if p.annotation == Rest else _KINDS[p.annotation]].append(p)
    return kinds


def _takes_the_rest(p: inspect.Parameter) -> bool:
    return p.kind is p.VAR_POSITIONAL or p.annotation == Rest


def _bound(call: Call, kind: str, parameters: list[inspect.Parameter]) -> dict[str, Any]:
    single, rest = [p for p in parameters if not _takes_the_rest(p)], {}
    if len(single) < len(parameters):
        given = getattr(call, kind)
        rest = {parameters[-1].name: given[len(single) :]}
        call = dataclasses.replace(call, **{kind: given[: len(single)]})
    names = [p.name for p in single]
    defaults = [p.default for p in single if p.default is not p.empty]
    return dict(zip(names, call.take(kind, " ".join(names), *defaults), strict=True)) | rest


def as_input(name: str, value: Any) -> Any:
    """Host integers keep their width, and host floats stay concrete under `jit`."""
    if is_jax_array(x := as_array(name, value)):
        return x
    if np.asarray(x).dtype.kind in "biu":
        return np.asarray(x)
    with jax.ensure_compile_time_eval():
        return jnp.asarray(x)


def _from_the_call(call: Call, p: inspect.Parameter) -> Any:
    if p.name == "key" and call.key is None:
        raise TypeError("draws random numbers; pass key=jax.random.key(...)")
    return call.dtype(p.default) if p.name == "dtype" else call.name if p.name == "op" else call.key

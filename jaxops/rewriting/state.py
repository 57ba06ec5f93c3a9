"""Finding the arrays that a function stores while it is traced, as Haiku and Keras layers do.

`jax.jit` leaves a dead tracer in each such place. `accelerate` puts the value there.
"""

import collections
import contextlib
import functools
import gc
import inspect
import itertools
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from jaxops.rewriting.source_info import is_installed

# Where libraries keep the state of the call in progress, which no argument leads to.
_CONTEXTS = {
    "haiku._src.base": "frame_stack",
    "keras.src.backend.common.global_state": "GLOBAL_STATE_TRACKER",
}
_CONTAINERS = dict, list, collections.deque
_LruCache = type(functools.lru_cache(abs))
_MOST_ITEMS = 2**12  # from each end of a container, since a longer one is likely a data set


class Place(NamedTuple):
    """An item, an attribute or a variable. Its `value` is an array, or a tuple with some in it."""

    owner: Any
    key: Any
    value: Any

    def write(self, value: Any) -> None:
        """Go past a subclass's own `__setitem__` or `__setattr__`, which has run already."""
        kind: Any = next((kind for kind in _CONTAINERS if isinstance(self.owner, kind)), None)
        if kind:
            kind.__setitem__(self.owner, self.key, value)
        elif isinstance(self.owner, _LruCache):  # it cannot be written, but can compute again
            self.owner.cache_clear()
        elif isinstance(self.owner, type):
            type.__setattr__(self.owner, self.key, value)
        else:
            object.__setattr__(self.owner, self.key, value)


def reachable(*roots: Any) -> list[Any]:
    """Return all that the `roots` lead to, but for the globals of installed packages."""
    waiting = [*roots, *(getattr(sys.modules.get(m), name, None) for m, name in _CONTEXTS.items())]
    seen: dict[int, Any] = {}
    while waiting:
        if id(each := waiting.pop()) not in seen:
            seen[id(each)] = each
            values = (value for _, value in _entries(each)[1])
            # A number, a string or a tuple of such is not tracked.
            waiting += filter(gc.is_tracked, [*values, *_parts(each)])
    return [*seen.values()]


def places_holding(is_wanted: Callable[[Any], bool], objects: Iterable[Any]) -> list[Place]:
    def holds(value: Any) -> bool:
        is_tuple = issubclass(type(value), tuple)
        return any(map(holds, _ends(value))) if is_tuple else is_wanted(value)

    found = {
        (id(owner), key): Place(owner, key, value)
        for owner, entries in map(_entries, objects)
        for key, value in entries
        if holds(value)
    }
    return [*found.values()]


def _entries(x: Any) -> tuple[Any, Iterable[tuple[Any, Any]]]:
    """Return what can be assigned to through `x`, and the object that holds it."""
    kind = type(x)
    if issubclass(kind, dict):
        return x, _ends(dict.items(x))
    if issubclass(kind, list | collections.deque):
        base: Any = list if issubclass(kind, list) else collections.deque
        items = [*base.__iter__(x)]  # a subclass's own might load a data set
        return x, [(i, items[i]) for i in _ends(range(len(items)))]
    if kind is _LruCache:
        return x, [(None, tuple(gc.get_referents(x)))]
    if kind is types.FunctionType and not is_installed(x.__code__.co_filename):
        used = (name for name in _names_in(x.__code__) if name in x.__globals__)
        return x.__globals__, [(name, x.__globals__[name]) for name in used]
    if issubclass(kind, type):
        return x, [*vars(x).items()] if _is_the_users(sys.modules.get(x.__module__)) else ()
    return x, () if _is_closed(x) else [*_slots(x)]


def _parts(x: Any) -> list[Any]:
    """Return the other objects through which `x` can store an array."""
    kind = type(x)
    if kind is types.FunctionType:
        return [*(x.__closure__ or ()), x.__defaults__, x.__kwdefaults__, vars(x)]
    if issubclass(kind, types.ModuleType):
        return [vars(x)] if _is_the_users(x) else []
    if issubclass(kind, type):
        return [*x.__bases__]
    if _is_closed(x) or kind in _CONTAINERS:
        return []
    parts = [kind, *_ends(gc.get_referents(x))]
    with contextlib.suppress(AttributeError):
        parts.append(object.__getattribute__(x, "__dict__"))
    return parts


def _ends(items: Any) -> list[Any]:
    if len(items) <= 2 * _MOST_ITEMS:
        return [*items]
    return [*itertools.islice(items, _MOST_ITEMS), *itertools.islice(reversed(items), _MOST_ITEMS)]


def _slots(x: Any) -> Iterator[tuple[str, Any]]:
    declared = (vars(base) for base in type(x).__mro__ if "__slots__" in vars(base))
    names = [name for each in declared for name in each if inspect.ismemberdescriptor(each[name])]
    for name in ["cell_contents"] if type(x) is types.CellType else names:
        with contextlib.suppress(AttributeError, ValueError):  # it is empty
            yield name, object.__getattribute__(x, name)


def _names_in(code: types.CodeType) -> set[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return set(code.co_names).union(*inner)


def _is_closed(x: Any) -> bool:
    """JAX's objects lead into its trace, and a frame to the whole program."""
    is_jaxs = str(type(x).__module__).partition(".")[0] in ("jax", "jaxlib") and not callable(x)
    return is_jaxs or type(x) is types.FrameType


def _is_the_users(module: Any) -> bool:
    file = vars(module).get("__file__") if module else None
    return not is_installed(file) if file else module is sys.modules.get("__main__")

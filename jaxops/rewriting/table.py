"""The table of rewrites, by the primitive at which each begins to look."""

import collections
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp

from jaxops.rewriting.compat import Atom, ShapedArray
from jaxops.rewriting.sites import Rewrite, Site, Verdict

F = TypeVar("F", bound=Callable[..., Verdict])

# Most of these belong to no layer, so `explain` has nothing to say of one that cannot be examined.
EVERYDAY = {"add", "div", "dot_general", "jit", "reshape"}


class Entry(NamedTuple):
    match: Callable[..., Verdict]
    any_batch: bool


REWRITES: dict[str, list[Entry]] = collections.defaultdict(list)


def rewrites(*primitives: str, any_batch: bool = False) -> Callable[[F], F]:
    """Enter a function that takes a `Site`, and the equation's parameters by name.

    It meets only arrays of known shapes, whole on one device. With `any_batch`, their first axis
    may be symbolic or sharded.
    """

    def enter(match: F) -> F:
        for primitive in primitives:
            REWRITES[primitive].append(Entry(match, any_batch))
        return match

    return enter


def consult(site: Site) -> Verdict:
    entries = REWRITES.get(site.equation.primitive.name, ())
    return next(filter(None, (_ask(entry, site) for entry in entries)), None)


def _ask(entry: Entry, site: Site) -> Verdict:
    equation = site.equation
    if reason := obstacle([*equation.invars, *equation.outvars], entry.any_batch):
        return None if equation.primitive.name in EVERYDAY else reason
    try:
        verdict = entry.match(site, **equation.params)
    except ValueError as error:  # JAX takes windows and sizes that the ops refuse
        return str(error)
    if not isinstance(verdict, Rewrite):
        return verdict
    if any(var.aval.weak_type for var in equation.outvars):
        return "its result is weakly typed"
    if site.flow.is_read_elsewhere(site.flow.in_order([*verdict.earlier, equation])):
        return "a value from its middle is used elsewhere"
    return obstacle(verdict.operands or (), entry.any_batch) or verdict


def obstacle(atoms: Sequence[Atom], any_batch: bool = False) -> str | None:
    """Say what keeps any op from taking these arrays."""
    for aval in (atom.aval for atom in atoms):
        if type(aval) is not ShapedArray or not _is_usual(aval.dtype):
            return "it is not on real numbers of a usual type"
        if any(type(n) is not int for n in aval.shape[any_batch:]):
            return "its shape is symbolic"
        if 0 in aval.shape:
            return "it is empty"
        if any(aval.sharding.spec[1:]) if any_batch else aval.sharding.mesh.size > 1:
            return "it is spread over devices"
    return None


def _is_usual(dtype: jax.typing.DTypeLike) -> bool:
    """Leave out keys, types under a byte, float8, and 64-bit types that are switched off here."""
    is_known = dtype == jnp.bfloat16 or getattr(dtype, "kind", "V") in "biuf"
    is_float8 = is_known and jnp.issubdtype(dtype, jnp.floating) and jnp.finfo(dtype).bits < 16
    return is_known and not is_float8 and jax.dtypes.canonicalize_dtype(dtype) == dtype

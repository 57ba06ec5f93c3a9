"""Putting an op in the place of equations: only on the platforms where the op says that it pays."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

from jaxops.core import choices
from jaxops.core.compat import CPU_KEEPS_PLATFORM_BRANCHES
from jaxops.core.dispatcher import Preferences, preferences
from jaxops.core.flags import usual_promotion
from jaxops.core.implementation import PLAIN
from jaxops.core.jaxpr_cache import Keyed, fingerprint
from jaxops.core.primitive import replaced
from jaxops.core.sharding import call_sharded
from jaxops.ops.common.batching import in_every_example
from jaxops.rewriting.compat import Atom, Equation, ShapedArray
from jaxops.rewriting.def_use import DefUse
from jaxops.rewriting.interpreter import Instruction, as_function, inputs_of
from jaxops.rewriting.match import Candidate, Rewrite
from jaxops.rewriting.normal_form import is_real

Function: TypeAlias = Callable[..., Any]


class Arrays(NamedTuple):
    """Those that a rewrite takes, beyond real arrays of known shapes on one device."""

    any_batch: bool = False
    any_dtype: bool = False


class Replacement:
    """A rewrite, with the `chain` of equations that it stands for."""

    def __init__(self, equation: Equation, def_use: DefUse, rewrite: Rewrite) -> None:
        self.op, self.equation, self.rewrite = rewrite.op, equation, rewrite
        self.by_op = _by_op(equation, rewrite)
        self.chain = def_use.only_for(equation, self.by_op.operands)
        self.plain = [*map(Instruction.of, self.chain)]
        self.inputs = inputs_of([*self.plain, self.by_op])
        equations = fingerprint(self.chain, self.inputs, self.by_op.operands)
        self._key = self.op, rewrite.variant, equations, flags()

    @classmethod
    def of(cls, candidate: Candidate, rewrite: Rewrite, arrays: Arrays) -> "Replacement | str":
        """Return the replacement, or the reason for leaving the equations."""
        if any(var.aval.weak_type for var in candidate.equation.outvars):
            return "its result is weakly typed"
        if reason := why_unsupported(rewrite.operands or (), *arrays):
            return reason
        replacement = cls(candidate.equation, candidate.def_use, rewrite)
        is_shared = {*map(id, rewrite.inner)} - {*map(id, replacement.chain)}
        if is_shared and not candidate.place.outside_grad:
            return "a value from its middle is used elsewhere"
        reason = _why_not(Keyed(replacement._key, replacement), candidate.place.in_a_loop)
        return reason or (f"inside grad, it would be {rewrite.op}" if is_shared else replacement)

    def instruction(self) -> Instruction:
        return Instruction(self.equation, self.inputs, _shared(Keyed(self._key, self)))

    @property
    def types(self) -> list[jax.ShapeDtypeStruct]:
        return [jax.ShapeDtypeStruct(var.aval.shape, var.aval.dtype) for var in self.inputs]

    def as_function(self, instructions: Sequence[Instruction]) -> Function:
        return as_function(instructions, self.inputs, self.equation.outvars, scoped=False)


def flags() -> tuple[Any, ...]:
    """Return the settings that a rewrite depends on."""
    own = jax.enable_x64, jax.default_matmul_precision, jax.threefry_partitionable, preferences
    return tuple(flag.value for flag in own)


def why_unsupported(
    atoms: Sequence[Atom], any_batch: bool = False, any_dtype: bool = False
) -> str | None:
    """Say what keeps any op from taking these arrays."""
    for aval in (atom.aval for atom in atoms):
        if type(aval) is not ShapedArray or not (any_dtype or _is_usual(aval)):
            return "it is not on real numbers of a usual type"
        if any(type(n) is not int for n in aval.shape[any_batch:]):
            return "its shape is symbolic"
        if 0 in aval.shape:
            return "it is empty"
        if any(aval.sharding.spec[1:]) if any_batch else aval.sharding.mesh.size > 1:
            return "it is spread over devices"
    return None


def _is_usual(aval: Any) -> bool:
    """Leave out keys, types under a byte, float8, and 64-bit types that are switched off here."""
    if not is_real(aval) or (jnp.issubdtype(aval.dtype, jnp.floating) and aval.dtype.itemsize < 2):
        return False
    return jax.dtypes.canonicalize_dtype(aval.dtype) == aval.dtype


@functools.lru_cache(maxsize=1024)
def _why_not(layer: Keyed, in_a_loop: bool) -> str | None:
    """Ask the op, by tracing it, whether it takes these arrays and beats JAX on them."""
    replacement = layer.value
    tuned, only = replacement.as_function([replacement.by_op]), replacement.rewrite.implementation
    types = replacement.types
    obstacle = why_unsupported(replacement.by_op.operands, any_dtype=True)  # not in the types
    try:
        for function in tuned, choices.with_gradient(tuned):
            found = choices.recorded(function, *types, platform="cpu", in_a_loop=in_a_loop).choices
            if _pays(found, only, is_whole=not obstacle):
                return None
    except (TypeError, ValueError) as error:
        return str(error)
    op = replacement.op.partition(",")[0]
    if (preferences.value or Preferences()).inside(op.rpartition(".")[2]).name == PLAIN:
        return f'"{PLAIN}" is preferred'
    return obstacle or "XLA is as quick at this shape" + f" as {op}" * bool(
        replacement.rewrite.inner
    )


def _pays(found: list[choices.Choice], only: str | None, is_whole: bool) -> bool:
    return any(
        each is None or (only in (None, each.name) and (is_whole or not each.needs_whole_arrays))
        for each, _, beats_jax in found
        if beats_jax
    )


def _pays_on_a_gpu(replacement: Replacement, tuned: Function) -> bool:
    if not replacement.rewrite.on_a_gpu or why_unsupported(replacement.by_op.operands):
        return False
    found = choices.recorded(tuned, *replacement.types, platform="cuda").choices
    return any(choice.beats_jax for choice in found)


@functools.lru_cache(maxsize=512)
def _shared(layer: Keyed) -> Function:
    """Layers that are alike get one function, which JAX then traces and compiles only once."""
    replacement = layer.value
    plain, tuned = map(replacement.as_function, (replacement.plain, [replacement.by_op]))
    platforms = ["cpu", *["cuda"] * _pays_on_a_gpu(replacement, tuned)]
    if applies := replacement.rewrite.applies:
        operands = as_function([], replacement.inputs, replacement.by_op.operands)
        tuned = _where_it_applies(applies, operands, tuned, plain)
    if replacement.rewrite.only_under_grad:
        tuned = _under_grad(tuned, plain)
    is_convolution = replacement.equation.primitive.name == "conv_general_dilated"
    return _on(platforms, replacement.op, tuned, plain, is_convolution)


def _by_op(equation: Equation, rewrite: Rewrite) -> Instruction:
    """Return the instruction that calls the op, whatever the platform."""
    types, preferred = [var.aval for var in equation.outvars], preferences.value

    def results(*arrays: Array) -> list[Array]:
        with usual_promotion(), preferences(preferred):  # a backward pass may trace it again later
            ys = jax.tree.leaves(rewrite.function(*arrays))
        return [y.astype(aval.dtype) for y, aval in zip(ys, types, strict=True)]

    operands = equation.invars if rewrite.operands is None else rewrite.operands
    return Instruction(equation, operands, lambda *xs: call_sharded(results, *xs, like=types))


def _under_grad(tuned: Function, plain: Function) -> Function:
    def jvp(arrays: Sequence[Array], tangents: Sequence[Any]) -> Any:
        moving = [i for i, each in enumerate(tangents) if not isinstance(each, SymbolicZero)]
        return jax.jvp(
            lambda *changed: tuned(*replaced(arrays, moving, changed)),
            [arrays[i] for i in moving],
            [tangents[i] for i in moving],
        )

    either = jax.custom_jvp(lambda *arrays: plain(*arrays))
    either.defjvp(jvp, symbolic_zeros=True)
    return either


def _on(
    platforms: list[str], name: str, tuned: Function, plain: Function, has_convolution: bool
) -> Function:
    def either(*arrays: Array) -> Any:
        return lax.platform_dependent(*arrays, default=plain, **dict.fromkeys(platforms, tuned))

    either.__name__ = either.__qualname__ = name.partition(",")[0]
    if CPU_KEEPS_PLATFORM_BRANCHES and has_convolution:
        either = jax.checkpoint(either, prevent_cse=False, policy=_all_but_the_platform)
    return jax.jit(either)


def _all_but_the_platform(primitive: Any, *_: Any, **__: Any) -> bool:
    """Have the backward pass ask for the platform again, so that XLA sees a constant."""
    return primitive.name != "platform_index"


def _where_it_applies(
    applies: Function, operands: Function, tuned: Function, plain: Function
) -> Function:
    def either(*arrays: Array) -> Any:
        with usual_promotion():
            holds = in_every_example(applies(*operands(*lax.stop_gradient(arrays))))
        # Without the checkpoint, the branch that is taken would fill the other's residuals.
        return lax.cond(holds, tuned, jax.checkpoint(plain), *arrays)

    return either

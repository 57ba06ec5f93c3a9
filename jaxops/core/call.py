"""One call of an op: sort the arguments, check their values, run the compiled code.

This runs on every eager call, so whatever depends only on types is worked out once and cached.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxops.core import index_ranges
from jaxops.core.attributes import flag
from jaxops.core.checks import Assured, Requirement, verify
from jaxops.core.compat import Tracer, as_constant
from jaxops.core.definition import Definition
from jaxops.core.dispatcher import Preferences, preferences
from jaxops.core.errors import NotStaticError, blame
from jaxops.core.flags import promotion_is_restricted, usual_promotion
from jaxops.core.parameters import CallKey, attribute_key, read_key
from jaxops.core.program import Guard, Program
from jaxops.core.traced_checks import is_unchecked
from jaxops.core.types import Arguments
from jaxops.core.values import (
    holds_tracer,
    in_32_bits,
    is_jax_array,
    loses_digits,
    without_wrapping,
)

# Below this many values, NumPy checks them in less time than it takes to read back a flag.
CHECK_ON_DEVICE_FROM = 2048

_ARRAY_OR_ATTRIBUTE = NotStaticError, jax.errors.JAXTypeError


class Reuse(NamedTuple):
    """A request to write the result into `buffer` or, without one, into the operand `name`."""

    name: str
    buffer: Any = None


def call(
    definition: Definition, args: tuple[Any, ...], kwargs: Arguments, reuse: Reuse | None = None
) -> Any:
    if promotion_is_restricted():
        with usual_promotion():
            return call(definition, args, kwargs, reuse)
    if preferences.value is not None:
        definition = _preferring(definition, preferences.value)
    try:
        operands, key = definition.parameters.split(args, kwargs)
        exact = definition.parameters.exact
        if exact and not reuse and loses_digits([operands[name] for name in exact]):
            with jax.enable_x64(True):
                return jax.tree.map(in_32_bits, call(definition, args, kwargs))
        if definition.staged_by or definition.measure:
            arguments = {name: value for name, value, *_ in key} | operands
            if definition.staged_by and not arguments[definition.staged_by] and not reuse:
                return definition.forward(**arguments)
            if definition.measure and (sizes := definition.measure(arguments)):
                operands, key = definition.parameters.split((), arguments | sizes)
        program, has_requirement, prepared = _plan(definition, key, jax.enable_x64.value)
        operands |= prepared
        if definition.wide:
            with jax.enable_x64(True):
                return _check_and_run(program, has_requirement, operands, reuse)
        return _check_and_run(program, has_requirement, operands, reuse)
    except (TypeError, ValueError) as error:
        blame(definition.name, error)
        if not definition.family and isinstance(error, _ARRAY_OR_ATTRIBUTE):
            error.add_note(
                f"{definition.name} traces {', '.join(definition.parameters.arrays) or 'nothing'},"
                " and holds its other arguments fixed. jo.op(arrays=...) changes which are which."
            )
        raise


@functools.lru_cache(maxsize=4096)
def _preferring(definition: Definition, preferred: Preferences) -> Definition:
    """A new definition is a new key for every cache, and lasts until the rule is traced."""
    own = preferred.inside(definition.name) if definition.family else preferred
    return dataclasses.replace(definition, preferences=own)


@functools.lru_cache(maxsize=4096)
def _plan(definition: Definition, key: CallKey, _x64: bool) -> tuple[Program, bool, Arguments]:
    """Return the program for calls with this key, whether their values need checking, and the
    attributes that `prepare` has made into arrays."""
    specs, attributes = read_key(key)
    if definition.family:  # a user's own op may give `None` a meaning
        attributes |= {name: flag(name, attributes[name]) for name in definition.parameters.flags}
    if definition.prepare:
        attributes |= definition.prepare(specs | attributes)
    requirement = definition.requires and definition.requires(specs | attributes)
    arrays = {name: attributes.pop(name) for name in [*attributes] if _is_data(attributes[name])}
    spelled = tuple(attribute_key(name, attributes[name]) for name in sorted(attributes))
    program = _program(definition, tuple(sorted(specs | arrays)), spelled)
    return program, requirement is not None, arrays


def _is_data(value: Any) -> bool:
    return any(isinstance(leaf, np.ndarray) for leaf in jax.tree.leaves(value))


@functools.lru_cache(maxsize=4096)
def _program(definition: Definition, operands: tuple[str, ...], attributes: CallKey) -> Program:
    return Program(definition, operands, read_key(attributes)[1])


def _check_and_run(
    program: Program, has_requirement: bool, operands: Arguments, reuse: Reuse | None
) -> Any:
    guard, definition = Guard.NOTHING, program.definition
    if has_requirement:
        requirement = program.requirement(operands)
        guard = _choose_guard(requirement, operands, reuse)
        if guard is Guard.NOTHING:
            verify(requirement)
    values = []
    for name in program.operands:
        if not hasattr(operands[name], "aval") and not definition.wide:
            saturate = name in definition.parameters.indices
            operands[name] = without_wrapping(name, operands[name], saturate)
        values.append(operands[name])

    if reuse:
        out = _run_into(reuse, program, guard, operands)
    elif guard is Guard.FLAG:
        out, ok = program.call(guard)(*values)
        if isinstance(ok, Tracer) or not ok:  # constants inside the caller's jit give a traced flag
            verify(requirement)
    else:
        out = program.call(guard)(*values)

    if guard is Guard.POISON and not _is_known_to_hold(requirement):
        out = program.check.enforce(operands, out)
    if definition.index_range and holds_tracer(out):
        may_be_marked = guard is Guard.POISON and is_unchecked()
        if not may_be_marked:
            index_ranges.remember(out, definition.index_range(program.attributes | operands))
    return out


def _choose_guard(requirement: Requirement, operands: Arguments, reuse: Reuse | None) -> Guard:
    size = 0
    for value in requirement.values:
        if isinstance(value, Tracer):
            return Guard.POISON
        size += getattr(value, "size", 1)
    # Host values are checked before JAX narrows them, and nothing is donated before its check.
    on_device = size >= CHECK_ON_DEVICE_FROM and all(map(is_jax_array, requirement.values))
    return Guard.FLAG if on_device and not reuse and not holds_tracer(operands) else Guard.NOTHING


def _is_known_to_hold(requirement: Requirement) -> bool:
    if isinstance(requirement, Assured):
        return True
    values = [*map(as_constant, requirement.values)]
    return not holds_tracer(values) and not requirement.fault(*map(np.asarray, values))


def _run_into(reuse: Reuse, program: Program, guard: Guard, operands: Arguments) -> Any:
    buffer = operands[reuse.name] if reuse.buffer is None else reuse.buffer
    # XLA refuses a buffer that is passed twice, so operands that are the buffer travel as it.
    shared = tuple(name for name, value in operands.items() if value is buffer)
    others = {name: value for name, value in operands.items() if name not in shared}
    # Under a transform, the caller's own jit decides what is donated.
    donate = is_jax_array(buffer) and not holds_tracer((buffer, others))
    return program.call_into(guard, reuse.name, shared, donate)(buffer, others)

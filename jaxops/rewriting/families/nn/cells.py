"""The body of a `scan` as formulas over rows, so that a recurrent cell shows whatever its layout.

A formula is a nest of tuples, each an op and its operands. Splits and transposes are gone: each
leaf says which of its columns are meant, and along which axis.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.compat import jaxpr_and_consts
from jaxops.rewriting.compat import Atom, Equation, Literal, is_plain_jit, scan_sizes
from jaxops.rewriting.def_use import DefUse
from jaxops.rewriting.interpreter import Instruction, as_function, variables
from jaxops.rewriting.match import has_its_own_precision

Formula: TypeAlias = tuple[Any, ...]
UNKNOWN: Formula = ("unknown",)
DEEPEST = 24


class Columns(NamedTuple):
    """Some columns of an array that does not depend on the carry. They lie along `axis`."""

    atom: Atom
    axis: int
    start: int
    stop: int


class Kernel(NamedTuple):
    """Some columns of a constant matrix, and the first of the rows that are multiplied."""

    columns: Columns
    first_row: int
    rows: int


class Cell:
    def __init__(self, scan: Equation) -> None:
        self.def_use, (constants, carried) = (
            DefUse(_inlined(scan.params["jaxpr"])),
            scan_sizes(scan),
        )
        jaxpr = self.def_use.jaxpr
        self.constants, self.xs = jaxpr.invars[:constants], jaxpr.invars[constants + carried :]
        self.carry = jaxpr.invars[constants : constants + carried]
        self.new_carry, self.ys = jaxpr.outvars[:carried], jaxpr.outvars[carried:]
        self._of_the_carry, self._of_the_step = (
            self._reached_by(self.carry),
            self._reached_by(self.xs),
        )
        self.formula = functools.cache(self._formula)

    def _reached_by(self, inputs: Sequence[Atom]) -> set[Atom]:
        reached = set(inputs)
        for equation in self.def_use.jaxpr.eqns:
            if reached.intersection(variables(equation.invars)):
                reached.update(equation.outvars)
        return reached

    def is_constant(self, atom: Atom) -> bool:
        return isinstance(atom, Literal) or not (
            atom in self._of_the_step or atom in self._of_the_carry
        )

    def whole(self, atom: Atom, axis: int) -> Formula:
        return self._of(atom, axis, 0, atom.aval.shape[axis], 0)

    def _of(self, atom: Atom, axis: int, start: int, stop: int, depth: int) -> Formula:
        if isinstance(atom, Literal):
            return (
                ("one",) if np.all(atom.val == 1) else ("given", Columns(atom, axis, start, stop))
            )
        return self.formula(atom, axis, start, stop, depth) if depth < DEEPEST else UNKNOWN

    def _formula(self, var: Atom, axis: int, start: int, stop: int, depth: int) -> Formula:
        def of(atom: Atom, axis: int = axis, offset: int = 0) -> Formula:
            return self._of(atom, axis, start + offset, stop + offset, depth + 1)

        equation, is_carried = self.def_use.producer(var), var in self._of_the_carry
        otherwise = UNKNOWN if is_carried else ("given", Columns(var, axis, start, stop))
        if not equation:
            is_whole = is_carried and stop - start == var.aval.shape[axis]
            return ("carry", self.carry.index(var), axis) if is_whole else otherwise
        name, params, given = equation.primitive.name, equation.params, equation.invars
        if self.is_constant(var) or any(x.aval.dtype != var.aval.dtype for x in given):
            return otherwise
        if any(not self.is_constant(x) and x.aval.ndim != var.aval.ndim for x in given):
            return otherwise
        if name == "transpose":
            return of(given[0], int(params["permutation"][axis]))
        if name == "split" and params["axis"] == axis:
            return of(given[0], offset=int(sum(params["sizes"][: equation.outvars.index(var)])))
        if name == "slice" and _is_of_columns(equation, axis):
            return of(given[0], offset=params["start_indices"][axis])
        if name == "dot_general":
            return self._product(equation, axis, start, stop, depth) or otherwise
        if any(not self.is_constant(x) and x.aval.shape != var.aval.shape for x in given):
            return otherwise
        if name == "add":
            return "add", *terms(of(given[0])), *terms(of(given[1]))
        if name in ("logistic", "tanh", "mul", "sub") and is_carried:
            operands = [*map(of, given)]
            return name, *(sorted(operands, key=lambda x: x[0]) if name == "mul" else operands)
        return otherwise

    def _product(
        self, dot: Equation, axis: int, start: int, stop: int, depth: int
    ) -> Formula | None:
        """Rows times a constant matrix. Rows that were joined side by side give a sum."""
        summed, batch = dot.params["dimension_numbers"]
        side = int(self.is_constant(dot.invars[1]))
        matrix, rows = dot.invars[side], dot.invars[1 - side]
        is_plain = len(summed[0]) == 1 and not len(batch[0]) and not has_its_own_precision(dot)
        if not (is_plain and self.is_constant(matrix) and matrix.aval.ndim == 2):
            return None
        if axis != side * (rows.aval.ndim - 1):
            return None
        along, joining = int(summed[1 - side][0]), self.def_use.producer(rows)
        is_joined = (
            joining
            and joining.primitive.name == "concatenate"
            and joining.params["dimension"] == along
        )
        columns, first, found = Columns(matrix, 1 - int(summed[side][0]), start, stop), 0, []
        for part in joining.invars if joining and is_joined else [rows]:
            count = part.aval.shape[along]
            is_carried = not isinstance(part, Literal) and part in self._of_the_carry
            source = (
                self._of(part, along, 0, count, depth + 1)
                if is_carried
                else ("given", Columns(part, along, 0, count))
            )
            found.append(("product", source, Kernel(columns, first, count)))
            first += count
        return ("add", *found) if found[1:] else found[0]

    def inputs_for(
        self, atoms: Sequence[Atom]
    ) -> tuple[list[Atom], Callable[..., dict[Atom, Array]]]:
        """Return the inputs that the atoms need, and a function from those to the atoms' values.

        It takes and gives all the steps at once, along a first axis, for all but constants.
        """
        wanted, equations = variables(atoms), list[Equation]()
        needed = set(wanted)
        for equation in reversed(self.def_use.jaxpr.eqns):
            if needed.intersection(equation.outvars):
                needed.update(variables(equation.invars))
                equations.insert(0, equation)
        inputs, consts = (
            [x for x in (*self.constants, *self.xs) if x in needed],
            self.def_use.consts,
        )
        run = as_function(
            [*map(Instruction.of, equations)], [*consts, *inputs], wanted, scoped=False
        )
        axes = [[None if self.is_constant(x) else 0 for x in each] for each in (inputs, wanted)]
        mapped = jax.vmap(functools.partial(run, *consts.values()), tuple(axes[0]), axes[1])
        return inputs, lambda *arrays: dict(zip(wanted, mapped(*arrays), strict=True))

    def read(self, columns: Columns, values: dict[Atom, Array]) -> Array:
        """Return them along the last axis, behind any steps and rows."""
        atom, axis, start, stop = columns
        x = jnp.asarray(atom.val if isinstance(atom, Literal) else values[atom])
        if x.ndim == 0:
            return jnp.full(stop - start, x)
        x = jnp.moveaxis(x, axis - atom.aval.ndim, -1)
        if x.shape[-1] == 1:
            return jnp.broadcast_to(x, (*x.shape[:-1], stop - start))
        return lax.slice_in_dim(x, start, stop, axis=-1)


def terms(formula: Formula) -> tuple[Formula, ...]:
    return formula[1:] if formula[0] == "add" else (formula,)


def _is_of_columns(slicing: Equation, axis: int) -> bool:
    given, result = slicing.invars[0].aval.shape, slicing.outvars[0].aval.shape
    is_dense = max(slicing.params["strides"] or [1]) == 1
    return is_dense and np.delete(given, axis).tolist() == np.delete(result, axis).tolist()


def _inlined(closed: Any) -> Any:
    """Trace the jaxpr again without its `jit` calls."""

    def run(closed: Any, *arrays: Array) -> list[Array]:
        jaxpr, consts = jaxpr_and_consts(closed)
        steps = [
            Instruction(each, each.invars, functools.partial(run, each.params["jaxpr"]))
            if each.primitive.name == "jit" and is_plain_jit(each.params)
            else Instruction.of(each)
            for each in jaxpr.eqns
        ]
        return as_function(steps, [*jaxpr.constvars, *jaxpr.invars], jaxpr.outvars)(
            *consts, *arrays
        )

    types = [var.aval for var in jaxpr_and_consts(closed)[0].invars]
    return jax.make_jaxpr(functools.partial(run, closed))(*types)

"""A jaxpr as a list of instructions, each an equation or what has taken its place."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from jaxops.rewriting.compat import Atom, Equation, Literal, source_info_util


class Instruction(NamedTuple):
    """It gives the results of `equation`, under the same source line and named scope."""

    equation: Equation
    operands: Sequence[Atom]
    function: Callable[..., Sequence[Any]]

    @classmethod
    def of(cls, equation: Equation) -> "Instruction":
        return cls(equation, equation.invars, functools.partial(bind, equation, equation.params))


def bind(equation: Equation, params: dict[str, Any], *arrays: Any) -> Sequence[Any]:
    primitive = equation.primitive
    results = primitive.bind(*arrays, **primitive.get_bind_params(params))
    return results if primitive.multiple_results else [results]


def variables(atoms: Iterable[Atom]) -> list[Atom]:
    """Leave out the literals and the repeats."""
    return [*dict.fromkeys(atom for atom in atoms if not isinstance(atom, Literal))]


def inputs_of(steps: Sequence[Instruction]) -> list[Atom]:
    made = {var for step in steps for var in step.equation.outvars}
    read = variables(atom for step in steps for atom in step.operands)
    return [var for var in read if var not in made]


def as_function(
    steps: Sequence[Instruction],
    inputs: Sequence[Atom],
    outputs: Sequence[Atom],
    scoped: bool = True,
) -> Callable[..., list[Any]]:
    """Return the function that runs the steps. Without `scoped`, they take the caller's scope."""
    last_reader = {var: i for i, step in enumerate(steps) for var in variables(step.operands)}
    last_reader |= dict.fromkeys(variables(outputs), len(steps))

    def run(*arrays: Any) -> list[Any]:
        values = dict(zip(inputs, arrays, strict=True))

        def read(atom: Atom) -> Any:
            return atom.val if isinstance(atom, Literal) else values[atom]

        for i, (equation, operands, function) in enumerate(steps):
            source, scope = equation.source_info, source_info_util.current_name_stack()
            scope = scope + source.name_stack if scoped else scope
            with (
                source_info_util.user_context(source.traceback, name_stack=scope),
                equation.ctx.manager,
            ):
                values.update(zip(equation.outvars, function(*map(read, operands)), strict=True))
            for var in variables([*operands, *equation.outvars]):
                if last_reader.get(var, i) == i:  # or an eager call would hold every array
                    del values[var]
        return [*map(read, outputs)]

    return run

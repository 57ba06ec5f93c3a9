"""Patterns, which are JAX functions, and what a rewrite is told when one is found."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxops.core.flags import usual_promotion
from jaxops.rewriting.compat import Atom, Equation
from jaxops.rewriting.constants import ask_of_constants
from jaxops.rewriting.def_use import DefUse
from jaxops.rewriting.labelled import Expression, LabelledArray, Labels, Operand
from jaxops.rewriting.match import Candidate, Rewrite
from jaxops.rewriting.matcher import Found, TracedPattern, find
from jaxops.rewriting.normal_form import NormalForm
from jaxops.rewriting.terms import Node, Term


@dataclasses.dataclass(frozen=True, eq=False)
class Pattern:
    function: Callable[..., Array]
    parameters: dict[str, Any]
    near: int
    may_widen: bool
    behind: str | None
    _traced: list[TracedPattern] = dataclasses.field(default_factory=list)

    def traced(self) -> Iterator[TracedPattern]:
        """Yield one for each choice of the options. Each is traced when it is first reached."""
        lists = {name: kind for name, kind in self.parameters.items() if isinstance(kind, list)}
        for i, choice in enumerate(itertools.product(*lists.values())):
            if i == len(self._traced):
                self._traced[i : i + 1] = [self._trace(dict(zip(lists, choice, strict=True)))]
            yield self._traced[i]

    def _trace(self, options: dict[str, Any]) -> TracedPattern:
        given = {name: kind for name, kind in self.parameters.items() if name not in options}
        axes = {name: kind.strip("?#").split() for name, kind in given.items() if kind is not float}
        lengths = dict(zip(dict.fromkeys(itertools.chain(*axes.values())), itertools.count(5)))
        shapes = {name: tuple(lengths[axis] for axis in axes.get(name, ())) for name in given}
        nodes = [
            Node(
                "input" if own else "number", own, np.dtype("i" if "#" in str(given[name]) else "f")
            )
            for name, own in shapes.items()
        ]

        def call(*arrays: Array) -> Array:
            return self.function(**dict(zip(given, arrays, strict=True)), **options)

        with usual_promotion(), jax.softmax_custom_jvp(False):
            closed = jax.make_jaxpr(call)(*(np.zeros(node.shape, node.dtype) for node in nodes))
        normal_form = NormalForm(def_use := DefUse(closed), [*map(Term.of, nodes)])
        return TracedPattern(
            root=normal_form[def_use.jaxpr.outvars[0]].node,
            parameters=dict(zip(nodes, given, strict=True)),
            axes={length: axis for axis, length in lengths.items()},
            may_lack_axes={name for name in axes if given[name].endswith("?")},
            options=options,
            may_widen=self.may_widen,
        )

    def matches(self, candidate: Candidate) -> Iterator["Match"]:
        for pattern, found in self._found(candidate, 0):
            if not found.differences:
                yield Match(candidate, pattern, found)

    def near_miss(self, candidate: Candidate) -> str | None:
        """Name the first thing that differs in the nearest match, if one is near."""
        name = self.function.__name__.strip("_")
        for most in range(self.near + 1):
            found = [each.differences for _, each in self._found(candidate, most)]
            if near := [each for each in found if len(each) <= max(most, 1)]:
                return f"it is nearly {name}, but {min(near, key=len)[0]}" if all(near) else None
        return None

    def _found(self, candidate: Candidate, most: int) -> Iterator[tuple[TracedPattern, Found]]:
        if (node := candidate.node) and (not self.behind or _follows(node, self.behind)):
            for pattern in self.traced():
                if pattern.root.op == node.op:
                    yield from ((pattern, found) for found in find(pattern, node, most))


def _follows(node: Node, op: str, depth: int = 8) -> bool:
    """Say whether such a step lies close behind the node, with no matrix product between."""
    earlier = (term.node for term in node.operands if depth and term.node.op != "dot_general")
    return node.op == op or any(_follows(each, op, depth - 1) for each in earlier)


def pattern(
    *, near: int = 0, may_widen: bool = False, behind: str | None = None, **parameters: Any
) -> Callable[[Callable[..., Array]], Pattern]:
    """Make a function a pattern, by saying what each of its parameters stands for.

    - A string is an array, and names its axes. Each stands for any number of axes, in any order.
      With `?` at the end, the array may lack some, and have any dtype. With `#`, it holds
      integers.
    - `float` is a constant. As a factor, it is 1 where there is none.
    - A list holds options, each of which is tried.

    `explain` reports code that differs by at most `near` steps, or only in axes or precision. With
    `may_widen`, the steps to a bfloat16 result may be in float32. A pattern with many options names
    a step that lies close `behind` its result, and is not even traced unless there is one.
    """
    return lambda function: Pattern(function, parameters, near, may_widen, behind)


class Match:
    """A pattern that was found, with its `options` and the labels that its `axes` stand for."""

    def __init__(self, candidate: Candidate, pattern: TracedPattern, found: Found) -> None:
        self.candidate, self.options, self.axes = candidate, pattern.options, found.axes
        self._pattern, self._found = pattern, found.operands
        self.result = found.operands[pattern.root]

    def __getitem__(self, parameter: str) -> Operand:
        (node,) = (node for node, name in self._pattern.parameters.items() if name == parameter)
        return self._found[node]

    def number(self, parameter: str) -> Any:
        return self[parameter].node.value

    def steps(self, op: str) -> list[Operand]:
        """Return the steps of one kind, whose equations have the parameters that were ignored."""
        return [given for wanted, given in self._found.items() if wanted.op == op]

    def facts(self, operand: Operand, ask: Callable[[LabelledArray], list[Array]]) -> list[bool]:
        """Return what `ask` says of an operand's value, or nothing if that is not constant."""
        expression = Expression.of(operand, atoms := list[Atom]())
        return ask_of_constants(atoms, self.candidate.def_use, lambda *xs: ask(expression(xs)))

    def rewrite(
        self,
        op: str,
        function: Callable[..., LabelledArray],
        operands: Sequence[Operand],
        applies: Callable[..., Array] | None = None,
        **options: Any,
    ) -> Rewrite:
        """Put `function` in the pattern's place. It takes labelled arrays, and the options."""
        atoms = list[Atom]()
        expressions = tuple(Expression.of(operand, atoms) for operand in operands)
        call = _Call(function, expressions, tuple(options.items()), self.result.labels)
        guard = applies and dataclasses.replace(call, function=applies, result=None)
        return Rewrite(op, call, atoms, self.inner_equations, guard, variant=call)

    @property
    def inner_equations(self) -> list[Equation]:
        """Those that work on the first parameter, which nothing is gained by running twice."""
        first = next(iter(self._pattern.parameters))

        @functools.cache
        def reads_it(node: Node) -> bool:
            return node is first or any(reads_it(term.node) for term in node.operands)

        steps = (given for node, given in self._found.items() if node.operands and reads_it(node))
        return [step.node.made_by for step in steps if step.node.made_by]


@dataclasses.dataclass(frozen=True)
class _Call:
    function: Callable[..., Any]
    operands: tuple[Expression, ...]
    options: tuple[tuple[str, Any], ...]
    result: Labels | None

    def __call__(self, *arrays: Array) -> Array:
        y = self.function(*(operand(arrays) for operand in self.operands), **dict(self.options))
        return y if self.result is None else y.like(self.result)

"""Loops: a `scan` if the count is known, else a `while_loop`, else step by step in Python."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Collection, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxops.core.compat import Primitive, Tracer, ad, batching, mlir
from jaxops.core.errors import NotStaticError
from jaxops.core.jaxpr_cache import jit_by_jaxpr
from jaxops.core.precision import is_inexact
from jaxops.core.values import holds_tracer
from jaxops.graph import lists
from jaxops.graph.branches import truth
from jaxops.graph.evaluation import Body, Run
from jaxops.graph.support import UnsupportedOpError
from jaxops.graph.traced_body import MOST_STEPS, Staged, scan, traceable, types_of
from jaxops.ops.shape.concatenation import concatenate, stack

_EAGER_STEPS = 16  # about as long as compiling the body takes
_MOST_UNROLLED = 2**12


def while_loop(*variables: Any, cond: Body, body: Body) -> list[Any]:
    """The variables, after `body` has run on them for as long as `cond` holds."""

    def loop_over(body: Body) -> Loop:
        fixed = {k for k, source in enumerate(body.sources) if source == k}
        return Loop(body.run, lambda values: cond(*values)[0], lambda values: body(*values), fixed)

    def counting() -> Loop:
        return loop_over(body.computing_only(cond.arguments_behind([0])))

    is_traced = body.reads_traced_values or cond.reads_traced_values
    return loop_over(body).finish(variables, is_traced, counting)


@dataclasses.dataclass(frozen=True)
class Loop:
    """A loop over a list of variables.

    Attributes:
        step: Gives the next variables and then `collects` more values, to be stacked over steps.
        fixed: The variables that a step passes on. They stay as they are, known or traced.
    """

    run: Run
    goes_on: Callable[[list[Any]], Any]
    step: Callable[[list[Any]], list[Any]]
    fixed: Collection[int]
    collects: int = 0

    def finish(
        self,
        variables: Sequence[Any],
        reads_traced_values: bool,
        counting: Callable[[], "Loop"] | None = None,
    ) -> list[Any]:
        """Return the last variables, and then what was collected.

        `counting` gives the same loop over only the variables that decide when it stops.
        """
        values, rows, bound = list(variables), list[Any](), self.run.max_steps
        patience = _EAGER_STEPS if bound is None else min(_EAGER_STEPS, bound)
        was_staged = is_open_ended = False
        for done in itertools.count():
            with self._at_step(done, 0):
                goes_on = truth(self.goes_on(values))
            is_known = not isinstance(goes_on, Tracer)
            is_traced = reads_traced_values or holds_tracer(values)
            if is_known and not goes_on:
                break
            if not is_known or (not was_staged and (is_traced or done >= patience)):
                try:
                    staged = _StagedLoop(self, values, done)
                except (NotStaticError, UnsupportedOpError):
                    if not is_known:
                        raise
                    if counting:
                        counting()._refuse_a_long_count(values, done, _most_steps(is_traced))
                else:
                    if is_known and (count := staged.step.counted(staged.carried)):
                        values, collected = staged.scanned(*count)
                        return values + self._joined(rows, collected)
                    # Under `jax.grad` alone, Python can take the steps and needs no bound.
                    if not is_known or not (is_traced or self.collects):
                        return staged.until_it_stops(goes_on)
                    is_open_ended = True
                was_staged = True
            if is_open_ended and bound is not None and done >= bound:
                raise ValueError(_past(bound))
            _require_within(_most_steps(is_traced), done + 1)
            values, row = self.stepped(done, values)
            rows.append(row)
        if self.collects and not rows:
            types = Staged(self.run, lambda: self.stepped(0, values)[1]).types
            return values + [jnp.zeros((0, *y.shape), y.dtype) for y in types]
        return values + [stack(column) for column in zip(*rows, strict=True)]

    def stepped(self, number: Any, values: list[Any]) -> tuple[list[Any], list[Any]]:
        with self._at_step(number, 1):
            results = self.step(values)
        if len(results) != (wanted := len(values) + self.collects):
            raise ValueError(f"its body gives {len(results)} values, not {wanted}")
        return results[: len(values)], results[len(values) :]

    def _refuse_a_long_count(self, values: list[Any], done: int, limit: int) -> None:
        """Python would take hours to reach the limit."""
        try:
            staged = _StagedLoop(self, values, done)
        except (NotStaticError, UnsupportedOpError):
            return
        if count := staged.step.counted(staged.carried):
            _require_within(limit, done + count[0])

    def _at_step(self, number: Any, part: int) -> Any:
        return self.run.changed(key=self.run.key_for(2 * number + part), repeats=True)

    def _joined(self, rows: list[Any], rest: list[Any]) -> list[Any]:
        columns = zip(*rows, rest, strict=True)
        return [concatenate([stack(first), last]) if first else last for *first, last in columns]


class _StagedLoop:
    """What is left of a loop after `done` steps, for JAX to run."""

    def __init__(self, loop: Loop, values: list[Any], done: int) -> None:
        self._loop, self._run, self._values, self._done = loop, loop.run, values, done
        self._moving = [k for k in range(len(values)) if k not in loop.fixed]
        self.carried = traceable([values[k] for k in self._moving])
        while True:  # only a first write shows the shape of a list's items
            self.step = Staged(loop.run, self._advance, np.int32(0), self.carried)
            if (before := types_of(self.carried)) == types_of(self.step.types[0]):
                break
            self.carried = lists.settled(self.carried, self.step.types[0])
            if types_of(self.carried) == before:
                raise NotStaticError("the shapes of its variables change from step to step")

    def scanned(self, count: int, counters: dict[int, Any]) -> tuple[list[Any], list[Any]]:
        def advance(state: Any, _: None) -> tuple[Any, Any]:
            return self._next(state)

        rows = [jax.ShapeDtypeStruct((count, *y.shape), y.dtype) for y in self.step.types[1]]
        self._run.require_room(rows)
        (_, carried, _, failure), collected = scan(advance, self._start(True), length=count)
        leaves, structure = jax.tree.flatten(carried)
        leaves = [counters.get(k, x) for k, x in enumerate(leaves)]  # these may yet decide a shape
        return self._ended(jax.tree.unflatten(structure, leaves), failure), collected

    def until_it_stops(self, goes_on: Any) -> list[Any]:
        def advance(state: Any) -> Any:
            return self._next(state)[0]

        def unless_done(state: Any, _: None) -> tuple[Any, None]:
            return lax.cond(state[2], advance, lambda state: state, state), None

        if self._loop.collects:
            raise NotStaticError("it stacks a result for each step, and their number is not known")
        state, bound = self._start(goes_on), self._run.max_steps
        if bound is None:
            loop = functools.partial(lax.while_loop, lambda s: s[2] & (s[0] < MOST_STEPS), advance)
            state = jit_by_jaxpr(loop, state)
            state = jax.tree.map(lambda y: _unbounded_p.bind(y) if is_inexact(y) else y, state)
        else:
            state = scan(unless_done, state, length=max(bound - self._done, 0))[0]
        _, carried, goes_on, failure = state
        self._run.require(~goes_on, _past(bound))
        return self._ended(carried, failure)

    def _advance(self, number: Any, carried: list[Any]) -> tuple[Any, ...]:
        values, row = self._loop.stepped(number, self._among_the_fixed(carried))
        carried = [values[k] for k in self._moving]
        with self._loop._at_step(number + 1, 0):
            return carried, row, truth(self._loop.goes_on(self._among_the_fixed(carried)))

    def _start(self, goes_on: Any) -> tuple[Any, ...]:
        return np.int32(self._done), self.carried, jnp.asarray(goes_on), np.int32(0)

    def _next(self, state: Any) -> tuple[Any, Any]:
        number, carried, _, earlier = state
        (carried, row, goes_on), failure = self.step(number, carried)
        first = jnp.where(earlier == 0, failure, earlier)
        return (number + 1, carried, jnp.asarray(goes_on), first), row

    def _ended(self, carried: list[Any], failure: Any) -> list[Any]:
        self._run.failures.add(failure)
        values = self._among_the_fixed(carried)
        for k, (first, last) in enumerate(zip(self._values, values, strict=True)):
            if isinstance(first, np.ndarray | np.generic) and not holds_tracer(last):
                values[k] = np.asarray(last, first.dtype)  # a known int64 stays one
        return values

    def _among_the_fixed(self, carried: list[Any]) -> list[Any]:
        moved = dict(zip(self._moving, carried, strict=True))
        return [moved.get(k, x) for k, x in enumerate(self._values)]


def _most_steps(is_traced: bool) -> int:
    return _MOST_UNROLLED if is_traced else MOST_STEPS


def _require_within(limit: int, steps: int) -> None:
    if steps > limit:
        raise UnsupportedOpError(f"it runs step by step, and passes the limit of {limit}")


def _past(bound: int | None) -> str:
    if bound is None:
        return f"the loop runs past the limit of {MOST_STEPS} steps"
    return f"the loop runs past max_steps, which is {bound}"


def _ask_for_a_bound(*_: Any) -> Any:
    raise UnsupportedOpError(
        "a loop that stops on traced values has no gradient without a bound;"
        " pass one, as in graph.function(outputs, max_steps=100)"
    )


# The identity. Reverse mode meets it before the loop, whose own error would not name the remedy.
_unbounded_p = Primitive("unbounded_loop_result")
_unbounded_p.def_impl(lambda y: y)
_unbounded_p.def_abstract_eval(lambda y: y)
mlir.register_lowering(_unbounded_p, lambda context, y: [y])
batching.defvectorized(_unbounded_p)
ad.deflinear2(_unbounded_p, _ask_for_a_bound)

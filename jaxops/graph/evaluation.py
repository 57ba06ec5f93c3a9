"""Running a plan.

A node whose inputs are all concrete is computed at once, under `jit` too, so shapes and axes that
a graph works out stay static. It runs the same ops as any other.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.core.compat import Tracer
from jaxops.core.errors import NotStaticError, describe
from jaxops.core.traced_checks import handled_by
from jaxops.core.values import holds_tracer
from jaxops.graph import x64
from jaxops.graph.failures import Failures
from jaxops.graph.nodes import Node, Tensor
from jaxops.graph.schedule import Schedule, Step
from jaxops.graph.support import UnsupportedOpError, require_key
from jaxops.ops.math.identities import ensure


@dataclasses.dataclass
class Run:
    """What one call of a graph's function shares among its levels.

    Attributes:
        repeats: A loop's body is running.
        is_staged: A branch or a body is being traced, which may never run.
    """

    nodes: Sequence[Node]
    given: Mapping[Tensor, Any]
    max_bytes: int
    max_steps: int | None
    key: Any
    failures: Failures = dataclasses.field(default_factory=Failures)
    repeats: bool = False
    is_staged: bool = False

    def outputs(self, plan: Schedule) -> list[Any]:
        def finished(tensor: Tensor, y: Any) -> Any:
            if not hasattr(y, "dtype"):
                return [finished(tensor, item) for item in y.arrays()]
            return jnp.asarray(x64.for_jax(str(self.nodes[tensor.node]), y))

        results = [*map(finished, plan.results, self.evaluate(plan, {}))]
        return self.failures.applied_to(results)

    def evaluate(self, plan: Schedule, values: dict[Tensor, Any]) -> list[Any]:
        readers = plan.readers.copy()

        def take(tensor: Tensor) -> Any:
            if tensor in self.given:
                return self.given[tensor]
            if tensor not in values:
                raise ValueError(
                    f"{self.nodes[tensor.node]} has no result number {tensor.position}"
                )
            readers[tensor] -= 1
            return values[tensor] if readers[tensor] else values.pop(tensor)

        for step in plan.steps:
            node, results = step.node, [step.node.value]
            if step.translation.run:
                read = {tensor: take(tensor) for tensor in node.reads}
                with _naming(node), handled_by(self.failures.handler(str(node), self.is_staged)):
                    results = self._call(step, [read[tensor] for tensor in node.inputs], read)
            for position, y in enumerate(results):
                if readers[tensor := Tensor(step.place, position)]:
                    values[tensor] = y
        return [take(tensor) for tensor in plan.results]

    @contextlib.contextmanager
    def changed(self, **changes: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in changes}
        vars(self).update(changes)
        try:
            yield
        finally:
            vars(self).update(before)

    def key_for(self, number: Any) -> Any:
        return None if self.key is None else jax.random.fold_in(self.key, number)

    def require(self, condition: Any, message: str) -> None:
        with handled_by(None):
            passed = ensure(condition, np.float32(0), message=message) == 0
        self.failures.add_unless(passed, message)

    def require_room(self, results: Any) -> None:
        for y in jax.tree.leaves(results):
            size = np.size(y)
            if type(size) is int and size * jnp.result_type(y).itemsize > self.max_bytes:
                raise ValueError(
                    f"the result, {describe(y)}, is past the limit of {self.max_bytes} bytes;"
                    " raise max_bytes"
                )

    def _call(self, step: Step, operands: list[Any], read: Mapping[Tensor, Any]) -> list[Any]:
        node, translation = step.node, step.translation
        run: Any = translation.run
        if step.inner:
            bodies = {name: Body(self, plan, read) for name, plan in step.inner.items()}
            with self.changed(key=self.key_for(step.place)):
                return _as_list(run(*operands, **bodies))
        keys = [self.key_for(step.place)] if translation.draws else []
        if translation.is_seeded and self.repeats:
            require_key(self.key)
        if node.is_check and self.is_staged:  # it must not fail unless it runs
            operands = [jnp.not_equal(x, 0) for x in operands]

        def function(*operands: Any) -> list[Any]:
            return _as_list(run(*keys, *operands))

        if not holds_tracer([keys, operands]):
            return self._fold(step, function, operands)
        if self.is_staged:
            operands = jax.tree.map(_as_an_argument, operands)
        arrays = jax.tree.leaves(operands)
        x64.require_traceable(node, arrays, [self.nodes[t.node].type.dtype for t in node.inputs])
        if x64.needs_64_bits(node, translation.may_overflow, arrays):
            results, fits = x64.in_64_bits(function, operands)
            self.require(fits, f"{node} does not fit 32 bits; {x64.TURN_ON}")
        else:
            results = function(*operands)
        self.require_room(results)
        if node.is_check and holds_tracer(results):
            self.failures.add_unless(results[0] == 0, f"{node} does not hold")
        return jax.tree.map(_untraced_if_discrete, results)

    def _fold(self, step: Step, function: Callable[..., list[Any]], operands: Any) -> list[Any]:
        """Compute on concrete values. 64-bit results are exact, and stay on the host."""
        arrays, structure = jax.tree.flatten(operands)
        is_wide = any(map(x64.is_narrowed, [step.node.type.dtype, *(x.dtype for x in arrays)]))
        with jax.enable_x64(is_wide or jax.enable_x64.value):
            # What each result will take is asked first, so that no size in a file is trusted.
            if (call := [structure, *map(_what_decides_sizes, arrays)]) != step.sized:
                self.require_room(jax.eval_shape(lambda: function(*operands)))
                step.sized[:] = call
            with jax.ensure_compile_time_eval():
                results = function(*operands)
        return jax.tree.map(lambda y: np.asarray(y) if x64.is_narrowed(y.dtype) else y, results)


class Body:
    """A subgraph as a function of its arguments. It returns a list."""

    def __init__(self, run: Run, plan: Schedule, read: Mapping[Tensor, Any]) -> None:
        self.run, self.sources, self._plan = run, plan.sources, plan
        self._captured = {tensor: read[tensor] for tensor in plan.captured}

    def __call__(self, *arguments: Any) -> list[Any]:
        if len(arguments) != len(wanted := self._plan.arguments):
            raise ValueError(f"its subgraph takes {len(wanted)} values, not {len(arguments)}")
        values = self._captured | dict(zip(wanted, arguments, strict=True))
        return self.run.evaluate(self._plan, values)

    def arguments_behind(self, results: Iterable[int]) -> set[int]:
        """Return the positions of the arguments that those results are computed from."""
        read = self._plan.only([self._plan.results[k] for k in results]).readers
        return {k for k, tensor in enumerate(self._plan.arguments) if tensor in read}

    def computing_only(self, variables: set[int], first: int = 0) -> "Body":
        """Return a loop's body that computes these variables, and those that they need.

        It passes the others on. Its first result is the variable numbered `first`.
        """
        plan, behind = self._plan, variables
        while behind := self.arguments_behind(k - first for k in behind if k >= first) - variables:
            variables = variables | behind
        places = range(first, len(plan.arguments))
        results = [plan.results[k - first] if k in variables else plan.arguments[k] for k in places]
        sources = [plan.sources[k - first] if k in variables else k for k in places]
        return Body(
            self.run, dataclasses.replace(plan.only(results), sources=sources), self._captured
        )

    @property
    def reads_traced_values(self) -> bool:
        given = [self.run.given.get(tensor) for tensor in self._plan.readers]
        return holds_tracer([given, *self._captured.values()])


def known(x: Any) -> Any:
    """Return the value of `x`, which `jax.grad` outside `jit` has too, or else `None`."""
    return x.to_concrete_value() if isinstance(x, Tracer) else x


def _as_an_argument(x: Any) -> Any:
    """A float on the host would be written into the program, which each new value would compile."""
    if isinstance(x, np.ndarray | np.generic) and not x.ndim and x.dtype == np.float32:
        with jax.ensure_compile_time_eval():
            return jnp.asarray(x)
    return x


def _untraced_if_discrete(y: Any) -> Any:
    value = known(y) if y.dtype.kind in "biu" else None
    return y if value is None else value


def _what_decides_sizes(x: Any) -> tuple[Any, ...]:
    """Only integers and a few floats can ask for more room than the operands take."""
    is_telling = x.dtype.kind in "iu" or x.size <= 8
    return x.shape, x.dtype, hash(np.asarray(x).tobytes()) if is_telling else None


def _as_list(results: Any) -> list[Any]:
    return list(results) if isinstance(results, list | tuple) else [results]


@contextlib.contextmanager
def _naming(node: Node) -> Iterator[None]:
    try:
        yield
    except NotStaticError as error:
        raise UnsupportedOpError(
            f"{node} needs a shape, an axis or a count that depends on traced values. Call without"
            f" jit, or close over the feeds that decide it. ({error})"
        ) from error
    except UnsupportedOpError as error:
        raise UnsupportedOpError(f"{node}: {error}") from error
    except NotImplementedError as error:
        raise UnsupportedOpError(f"{node} needs what jaxops lacks: {error}") from error
    except TypeError as error:
        raise TypeError(f"{node}: {error}") from error
    except (ValueError, LookupError, ArithmeticError, AttributeError) as error:
        raise ValueError(f"{node}: {error}") from error  # a damaged attribute can be anything

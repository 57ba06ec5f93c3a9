"""Running one row: compare the results, then time the contenders in turn."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.rows import Mode, Rival, Row, normal
from jaxops.core.choices import vjp_of_floats

BURST_SECONDS = 0.02
SETTLING_SECONDS = 0.05  # for the idle threads of another library to stop spinning


@dataclasses.dataclass
class Contender:
    run: Callable[[], Any]
    residual_bytes: int | None = None
    temporary_bytes: int | None = None
    compile_seconds: float | None = None
    overhead: float = 0  # seconds of each call that are not the work
    times: list[float] = dataclasses.field(default_factory=list)  # the best of each round

    def speedup_over(self, other: "Contender") -> float:
        """Compare within each round, since a shared machine drifts between rounds."""
        return float(np.median(np.divide(other.times, self.times)))


def measure(row: Row, rounds: int) -> list[Any]:
    """Return jaxops and then each rival, with its times; `None` for a peer that lacks the op.

    The same follow for the row's usual size, if it names one.
    """
    inputs = row.inputs()
    contenders = [prepare(row.ours, row.mode, inputs)]
    ours = jax.tree.map(np.array, contenders[0].run())
    for rival in row.rivals:
        if rival.mode is Mode.PEER:
            contender, theirs = _prepare_peer(
                rival, inputs, ours[0][0] if row.mode is Mode.BOTH else None
            )
        else:
            contender = prepare(rival.function, rival.mode or row.mode, inputs)
            theirs = contender.run()
        contenders.append(contender)
        if contender and rival.same_result:
            _compare(ours, theirs, f"{row.work}: jaxops and {rival.label} disagree")
    take_turns(contenders, rounds, settle=any(rival.mode is Mode.PEER for rival in row.rivals))
    return contenders + (measure(row.usual, rounds) if row.usual else [])


def take_turns(contenders: Sequence[Any], rounds: int, settle: bool) -> None:
    for _ in range(rounds):
        for contender in filter(None, contenders):
            time.sleep(SETTLING_SECONDS * settle)
            _time_a_burst(contender)


def in_a_process(function: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as worker:
        return worker.submit(function, *arguments).result()


def _prepare_peer(rival: Rival, inputs: Sequence[Any], result: Any) -> tuple[Any, Any]:
    if not (prepared := rival.function(inputs, None if result is None else _cotangent(result))):
        return None, None
    run, to_numpy, *overhead = prepared
    return Contender(run, overhead=sum(overhead)), to_numpy(run())


def _cotangent(y: Any) -> np.ndarray:
    return normal(*y.shape, dtype=y.dtype, seed=7)


def _time_a_burst(contender: Contender) -> None:
    end, times = time.perf_counter() + BURST_SECONDS, []
    while (start := time.perf_counter()) < end or len(times) < 2:
        _wait_for(contender.run())
        times.append(time.perf_counter() - start)
    contender.times.append(min(times) - contender.overhead)


def _wait_for(result: Any) -> None:
    # jax.block_until_ready alone would add a third to the smallest calls.
    if hasattr(result, "block_until_ready"):
        result.block_until_ready()
    elif isinstance(result, list | tuple | dict):
        jax.block_until_ready(result)


def _compare(ours: Any, theirs: Any, message: str) -> None:
    for a, b in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        if _is_float(a):
            tolerance = 0.05 if a.itemsize < 4 else 1e-4
            a, b = a.astype(np.float32), np.asarray(b, np.float32)
            atol = tolerance * abs(a).max(initial=0, where=np.isfinite(a))
            np.testing.assert_allclose(a, b, tolerance, atol, err_msg=message)
        else:
            np.testing.assert_array_equal(a, b, message)


def _is_float(x: Any) -> bool:
    return jnp.issubdtype(x.dtype, jnp.floating)


def prepare(function: Callable[..., Any], mode: Mode, inputs: Sequence[Any]) -> Contender:
    if mode is Mode.NUMPY:
        return Contender(lambda: function(*inputs))
    arrays = jax.tree.map(jnp.array, list(inputs))
    if mode is Mode.EAGER:
        return Contender(lambda: function(*arrays))
    if mode is Mode.IN_PLACE:

        def overwrite() -> Any:
            arrays[0] = function(*arrays)
            return arrays[0]

        donating = jax.jit(function, donate_argnums=0).lower(*arrays).compile()
        return Contender(overwrite, None, _temporary_bytes(donating))
    residual_bytes = None
    if mode is Mode.BOTH:
        function, (arrays, results), residual_bytes = with_backward(function, arrays)
        arrays = [arrays, [jnp.asarray(_cotangent(y)) for y in results]]
    start = time.perf_counter()
    compiled = jax.jit(function).lower(*arrays).compile()
    seconds = time.perf_counter() - start
    return Contender(lambda: compiled(*arrays), residual_bytes, _temporary_bytes(compiled), seconds)


def memory_of(function: Callable[..., Any], types: list[Any]) -> Contender:
    """Compile both passes for arrays that may be too large to make."""
    both, arguments, residual_bytes = with_backward(function, types)
    compiled = jax.jit(both).lower(*arguments).compile()
    return Contender(compiled, residual_bytes, _temporary_bytes(compiled))


def with_backward(
    function: Callable[..., Any], arrays: list[Any]
) -> tuple[Callable[..., Any], list[Any], int]:
    """Add the gradient for every float input, and give the types of the cotangents to pass in."""

    def both(arrays: list[Any], cotangents: list[Any]) -> Any:
        results, pullback, _ = vjp_of_floats(function, *arrays)
        return results, pullback(cotangents)

    results, pullback = jax.eval_shape(lambda xs: vjp_of_floats(function, *xs)[:2], arrays)
    kept = sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(pullback))
    return both, [arrays, results], kept


def _temporary_bytes(compiled: Any) -> int:
    return compiled.memory_analysis().temp_size_in_bytes

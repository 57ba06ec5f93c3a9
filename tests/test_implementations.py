"""Every implementation beside `"plain"`. All of this follows from the declarations."""

import itertools
import re
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops as jo
from jaxops.core import choices, dispatcher
from jaxops.core.implementation import always
from tests.cases import CASES
from tests.gpu.imitating import forcing
from tests.sampling import rotating
from tests.sweep.comparing import float_results, is_float, on_floats, with_derivatives
from tools import implementations
from tools.implementations import as_call, share_chosen

DECLARED = [each for each, _ in implementations.declared()]
SAMPLES = [
    pytest.param(each, sample, id=f"{each.name}-{sample}")
    for each in DECLARED
    for sample in each.samples
]
each_implementation = pytest.mark.parametrize(
    "implementation",
    DECLARED,
    ids=lambda each: f"{each.name}-{str(each.samples[0]).partition('(')[0]}",
)


def assert_agree(actual, expected, tolerance):
    """The same places are finite, and those agree to a share of the array's typical size."""
    for ours, plain in zip(*map(jax.tree.leaves, (actual, expected)), strict=True):
        assert jax.typeof(ours) == jax.typeof(plain)
        if not is_float(ours):
            np.testing.assert_array_equal(ours, plain)
            continue
        tolerance = max(tolerance, 4 * float(jnp.finfo(ours.dtype).eps))
        ours, plain = np.float64(ours), np.float64(plain)
        np.testing.assert_array_equal(np.isfinite(ours), finite := np.isfinite(plain))
        typical = np.sqrt(np.square(plain[finite]).sum() / max(finite.sum(), 1))
        np.testing.assert_allclose(ours[finite], plain[finite], tolerance, tolerance * typical)


def beside_plain(name, function, draws, tolerance=2e-4, forward_mode=False, for_plain=None):
    """Compare values and derivatives, behind arithmetic that XLA fuses into the op."""

    def fused(arrays, function=function):
        return function(*(x * 1.25 if is_float(x) else x for x in arrays))

    def like(arrays):
        return [random.normal(size=x.shape).astype(x.dtype) for x in arrays if is_float(x)]

    random, run = np.random.default_rng(1), jax.jit(with_derivatives(fused))
    directions = like(float_results(fused, draws[0])), like(draws[0]) if forward_mode else None
    plain = jax.jit(with_derivatives(partial(fused, function=for_plain or function)))
    for arrays in draws:
        with jo.prefer("plain"):
            expected = plain(arrays, *directions)
        with forcing(name):
            assert_agree(run(arrays, *directions), expected, tolerance)


def with_values(arrays, values, count):
    """Put the values at random places in the first array."""
    first, random = np.array(arrays[0]), np.random.default_rng(2)
    if is_float(first):
        first.flat[random.integers(0, first.size, count)] = random.choice(values, count)
    return [first, *arrays[1:]]


def check(implementation, function, arrays):
    ties = with_values(arrays, [0, -0.0, 1], arrays[0].size // 4)
    beside_plain(
        implementation.name, function, [arrays, ties, with_values(arrays, [np.nan, np.inf], 2)]
    )


@each_implementation
def test_where_it_is_chosen_it_gives_what_plain_gives(implementation):
    calls = [*map(as_call, implementation.samples)]
    shares = [share_chosen(implementation, *call) for call in calls]
    assert max(shares) > 0
    if implementation.is_faster is not always:
        assert min(shares) < 1 and implementation.thresholds, "give samples on both sides of them"
    for call in itertools.compress(calls, shares):
        check(implementation, *call)


@rotating(8)
@pytest.mark.parametrize(
    "function, implementation",
    [
        pytest.param(function, each, id=f"{function.__name__}-{each.name}")
        for function in sorted(dispatcher.DISPATCHED, key=lambda f: (f.__module__, f.__name__))
        for each in sorted(function.implementations, key=lambda each: each.name)
    ],
)
def test_that_catches_a_planted_fault(function, implementation, monkeypatch):
    def spoiled(y):
        return y * 1.01 if is_float(y) else jnp.where(y & 1, jnp.zeros_like(y), y)

    declared, right = function.implementations[implementation]
    wrong = declared, lambda *args: jax.tree.map(spoiled, right(*args))
    monkeypatch.setitem(function.implementations, implementation, wrong)
    users = [implementation] if function.ops else DECLARED  # or it is a part of some other one
    jax.clear_caches()
    try:
        # A spoilt check refuses good values.
        caught = AssertionError, jax.errors.JaxRuntimeError
        with pytest.raises(caught, match=r"Mismatch|mismatch|ValueError: linspace"):
            for each in users:
                test_where_it_is_chosen_it_gives_what_plain_gives(each)
    finally:
        jax.clear_caches()


@rotating(3)
@pytest.mark.parametrize("implementation, sample", SAMPLES)
def test_a_sample_gives_what_plain_gives(implementation, sample):
    check(implementation, *as_call(sample))


@rotating(6)
@pytest.mark.parametrize("implementation, sample", SAMPLES)
def test_a_sample_under_vmap_and_in_forward_mode(implementation, sample):
    function, (first, *others) = as_call(sample)
    mapped = jax.vmap(function, (0, *[None] * len(others)))
    batch = np.stack([first, first[::-1] if first.ndim else first])
    beside_plain(implementation.name, mapped, [[batch, *others]], forward_mode=True)


@rotating(6)
@pytest.mark.parametrize("implementation, sample", SAMPLES)
def test_a_sample_in_bfloat16(implementation, sample):
    """Plain gets the same values in float32, since it may multiply in bfloat16 too."""
    function, arrays = as_call(sample)

    def rounded(dtype, *arrays):
        return function(
            *on_floats(lambda x: jax.lax.reduce_precision(x, 8, 7).astype(dtype), arrays)
        )

    def in_float32(*arrays):
        types = jax.eval_shape(narrowed, *arrays)
        return jax.tree.map(
            lambda y, like: y.astype(like.dtype), rounded(np.float32, *arrays), types
        )

    narrowed = partial(rounded, jnp.bfloat16)
    beside_plain(implementation.name, narrowed, [arrays], tolerance=0.02, for_plain=in_float32)


@pytest.mark.thorough
@pytest.mark.parametrize("op", jo.list_ops(), ids=lambda op: op.name)
def test_an_op_is_named_by_each_dispatched_function_that_it_calls(op):
    visited = set()
    for function, arrays in (case.split() for case in CASES if case.op is op):
        with jo.prefer("plain"):
            both = choices.with_gradient(function)
            arrays = jax.tree.map(jnp.asarray, arrays)
            visited |= choices.recorded(both, arrays, platform="cpu").visited
    assert [each.__name__ for each in visited if op.name not in each.ops] == []


def test_every_name_is_an_op():
    named = {op for function in dispatcher.DISPATCHED for op in function.ops}
    assert named <= {op.name for op in jo.list_ops()}


def test_only_the_dispatcher_chooses_by_platform():
    """The two others keep results right, and keep a GPU's program what it was."""
    package = Path(jo.__file__).parent
    asking = [p for p in package.rglob("*.py") if re.search(r"platform_dependent\(", p.read_text())]
    assert sorted(p.name for p in asking) == ["dispatcher.py", "fusion.py", "replacement.py"]

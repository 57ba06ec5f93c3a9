"""Every op and its derivatives under each of JAX's flags, and exported with symbolic sizes."""

import contextlib

import jax
import numpy as np
import pytest

import jaxops as jo
from tests.cases import CASES
from tests.helpers import assert_close
from tests.sampling import sampled
from tests.sweep.comparing import float_results, is_float, with_derivatives
from tests.sweep.resizing import free_axes, grown, tiled


def each_case(one_in, in_ci):
    return pytest.mark.parametrize("case", sampled(CASES, one_in, in_ci=in_ci))


def directions(case, arrays):
    """Return cotangents and tangents, unless the op's rule is no derivative."""
    if not case.derivatives:
        return None, None
    results = float_results(case.split()[0], arrays)
    floats = [x for x in jax.tree.leaves(arrays) if is_float(x)]
    return [[np.ones(x.shape, x.dtype) for x in each] for each in (results, floats)]


@contextlib.contextmanager
def strict_promotion():
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        yield


@each_case(0, in_ci=1)
def test_strict_promotion_refuses_nothing(case):
    function = with_derivatives(case.split()[0])
    for arrays in case.split()[1], grown(case, 2**16):
        given = arrays, *directions(case, arrays)
        with strict_promotion():
            strict = jax.eval_shape(function, *given)
        assert strict == jax.eval_shape(function, *given)


@each_case(0, in_ci=12)
def test_debugging_finds_nothing_in_a_good_call(case):
    function, arrays = case.split()
    if not all(np.isfinite(x).all() for x in jax.tree.leaves(arrays)):
        pytest.skip("its input holds NaN")
    everything, given = with_derivatives(function), (arrays, *directions(case, arrays))
    expected = jax.jit(everything)(*given)
    with jax.debug_nans(True), jax.debug_infs(True):
        assert_close(everything(*given), expected)
        with jax.disable_jit(), strict_promotion():
            assert_close(everything(*given), expected)


@pytest.mark.parametrize("disable_jit", [False, True])
@each_case(0, in_ci=4)
def test_debug_nans_names_the_op_that_gives_one(case, disable_jit):
    function, arrays = case.split()
    arrays = jax.tree.map(lambda x: x * x.dtype.type(np.nan) if is_float(x) else x, arrays)
    try:
        gives_nan = any(np.isnan(y).any() for y in jax.tree.leaves(function(arrays)))
    except ValueError:  # it refuses them
        return
    expected = pytest.raises(FloatingPointError, match=f"encountered in {case.op.name}")
    arrays, expected = jax.device_put(arrays), expected if gives_nan else contextlib.nullcontext()
    with jax.debug_nans(True), jax.disable_jit(disable_jit), expected:
        function(arrays)


@each_case(0, in_ci=6)
def test_export_with_symbolic_sizes(case):
    """Each axis that can grow is a symbolic multiple of its length in the case."""
    (function, arrays), groups = case.split(), free_axes(case)
    if case.op is jo.unstack:  # the number of its results is a size
        groups = groups[:1]
    if case.op is jo.depthwise_conv:  # so is XLA's number of groups
        groups = [group for group in groups if len(group) == 1]
    if case.op is jo.image.resize:  # and so are the axes that it tabulates
        groups = [group for group in groups if group & {(0, 0), (0, arrays["x"].ndim - 1)}]
    if case.op is jo.rotary_embedding:
        groups = [
            group for group in groups if all(axis < arrays["x"].ndim - 1 for _, axis in group)
        ]
    if case.op in (jo.quantile, jo.percentile, jo.median, jo.random.permutation):  # or that rank
        groups = [group for group in groups if group == {(0, 0)}]
    leaves, structure = jax.tree.flatten(arrays)
    names = {place: f"*n{k}" for k, group in enumerate(groups) for place in group}
    scope = jax.export.SymbolicScope()

    def spec(i, x):
        shape = ", ".join(f"{n}{names.get((i, axis), '')}" for axis, n in enumerate(x.shape))
        return jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape, scope=scope), x.dtype)

    def everything(arrays):
        ones = [jax.numpy.ones(y.shape, y.dtype) for y in float_results(function, arrays)]
        return with_derivatives(function)(arrays, ones if case.derivatives else None, None)

    specs = jax.tree.unflatten(structure, [spec(i, x) for i, x in enumerate(leaves)])
    exported, larger = jax.export.export(jax.jit(everything))(specs), tiled(arrays, groups, 3)
    assert_close(exported.call(larger), jax.jit(everything)(larger))


@pytest.mark.thorough
def test_routing_under_every_flag():
    def round_trip(x, weights):
        plan = jo.group_by(np.int32([[1, 0], [1, 1]]), 2, capacity=2)
        return jo.combine(jo.dispatch(x, plan), plan, weights).sum()

    given = np.ones((2, 3), np.float32), np.int32([[1, 2], [3, 4]])
    with strict_promotion(), jax.debug_nans(True), jax.disable_jit():
        assert jax.grad(round_trip)(*given)[:, 0].tolist() == [3, 3]

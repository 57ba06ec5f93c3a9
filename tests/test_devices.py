"""Every op on a mesh of four CPU devices, and lowered for accelerators."""

import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding

import jaxops as jo
from tests.case import Call, ints, normal
from tests.cases import FIRST_CASES
from tests.helpers import assert_close, mesh_of, value_and_gradient
from tests.sampling import sampled

pytestmark = pytest.mark.thorough

P = jax.P
BATCH = 4  # in a first case, a leading axis of this length is the batch

# In their first cases, these ops move values along the batch, or read a table that lies along it.
ACROSS_THE_BATCH = set(
    """apply_permutation batch_to_space space_to_batch broadcast_to tile full meshgrid linspace
    gather_nd dynamic_partition dynamic_stitch scatter_add scatter_sub scatter_mul
    scatter_div scatter_max scatter_min scatter_update scatter_nd scatter_nd_add scatter_nd_sub
    scatter_nd_update segment_sum segment_prod non_max_suppression""".split()  # noqa: SIM905
)
# These loop on an accelerator: over time or blocks, or until they accept.
LOOPING = set(
    """lstm gru ctc_loss ctc_beam_search gammainc gammaincc betainc gamma poisson binomial
    non_max_suppression linear_cross_entropy""".split()  # noqa: SIM905
)
# On a TPU, JAX's own factorisation is a loop.
BY_SINGULAR_VALUES = {"svd", "lstsq", "det"}
NOT_IN_JAX = dict(sqrtm={"cuda", "tpu"}, eig={"tpu"})

image, matrix = normal(BATCH, 32, 32, 8), normal(BATCH, 64, 128)
frame = [(0, 0), (2, 2), (2, 2), (0, 0)]
perms = np.argsort(normal(BATCH, 64)).astype(np.int32)
in_groups = Call(jo.conv, image, normal(3, 3, 4, 4), groups=2)

# Large enough to take the formulations that are tuned for one CPU.
TUNED = [
    Call(jo.max_pool, image, 3, 2, padding="SAME"),
    Call(jo.max_pool, image, 8),
    Call(jo.avg_pool, image, 3, 2),
    Call(jo.avg_pool, image, 8),
    Call(jo.conv, image, normal(5, 5, 8, 33)),
    Call(jo.depthwise_conv, image, normal(3, 3, 8, 1)),
    Call(jo.conv, image, normal(1, 1, 8, 4)),
    in_groups,
    Call(jo.batch_norm, image, normal(8)),
    Call(jo.attention, *[normal(BATCH, 256, 2, 4)] * 3, is_causal=True),
    Call(jo.pad, image, frame, mode="reflect"),
    Call(jo.prod, 1 + matrix / 9, 2),
    Call(jo.cumsum, matrix / 9, 1),
    Call(jo.cumprod, 1 + matrix / 99, 1),
    Call(jo.top_k, matrix, 2),
    Call(jo.top_k, matrix, 8),
    Call(jo.max, matrix, 1),
    Call(jo.gather, matrix, perms, 1, batch_dims=1),
    Call(jo.reverse_sequence, matrix, ints([64, 0, 5, 9])),
    Call(jo.apply_permutation, matrix, perms, 1),
    Call(jo.invert_permutation, perms, 1),
]


def each(in_ci, needs_arrays=False):
    cases = [case for case in FIRST_CASES if case.op.arrays or not needs_arrays]
    return pytest.mark.parametrize("call", sampled(cases, in_ci=in_ci) + sampled(TUNED))


def sharded(arrays, mesh):
    def put(x):
        return jax.device_put(
            x, NamedSharding(mesh, P("d") if np.shape(x)[:1] == (BATCH,) else P())
        )

    return jax.tree.map(put, arrays)


def transfers(compiled):
    """A branch that raises may gather the values for its message."""
    computations = [
        each for each in compiled.as_text().split("\n}") if "python_cpu_callback" not in each
    ]
    return re.findall(r"all-gather|all-to-all|collective-permute", "".join(computations))


def transfers_of_xlas_convolution(arrays):
    def plain(arrays):
        layouts = "NHWC", "HWIO", "NHWC"
        return jax.lax.conv_general_dilated(
            arrays["x"], arrays["kernel"], (1, 1), "VALID", None, None, layouts, 2
        )

    with jax.set_mesh(mesh := mesh_of(AxisType.Auto)):
        return transfers(value_and_gradient(plain).lower(sharded(arrays, mesh)).compile())


@each(in_ci=8)
def test_automatic_and_explicit_sharding(call):
    function, arrays = call.split()
    expected = value_and_gradient(function)(arrays)
    # XLA gathers the batch for the gradient of a kernel in groups.
    unavoidable = transfers_of_xlas_convolution(arrays) if call is in_groups else []
    for mesh in map(mesh_of, (AxisType.Auto, AxisType.Explicit)):
        with jax.set_mesh(mesh):
            compiled = value_and_gradient(function).lower(sharded(arrays, mesh)).compile()
            assert_close(compiled(sharded(arrays, mesh)), expected)
        if call in TUNED or call.op.name not in ACROSS_THE_BATCH:
            assert transfers(compiled) == unavoidable


@each(in_ci=8, needs_arrays=True)
def test_shard_map(call):
    """Each device has its own copy of the first array, and the others are replicated."""
    if call.op is jo.random.binomial:
        pytest.skip("JAX's own sampler fails under shard_map")
    function, arrays = call.split()
    own = next(name for name in call.op.arrays if name in arrays)
    arrays[own] = jax.tree.map(lambda x: np.stack([x, x[::-1] if x.ndim else x] * 2), arrays[own])

    def local(arrays):
        results = function(arrays | {own: jax.tree.map(lambda x: x[0], arrays[own])})
        return jax.tree.map(lambda y: y[None], results)

    specs = {name: P("d") if name == own else P() for name in arrays}
    mapped = jax.shard_map(local, mesh=mesh_of(AxisType.Auto), in_specs=(specs,), out_specs=P("d"))
    one_device = jax.vmap(function, ({name: 0 if name == own else None for name in arrays},))
    assert_close(value_and_gradient(mapped)(arrays), value_and_gradient(one_device)(arrays))


def lowered(function, platform, *args):
    return function.trace(*args).lower(lowering_platforms=(platform,)).as_text()


@each(in_ci=1)
def test_lowering_for_each_platform(call):
    function, arrays = call.split()
    both = value_and_gradient(function)
    name = call.op.name
    platforms = sorted({"cuda", "tpu"} - NOT_IN_JAX.get(name, set()))
    exported = ["cpu", *platforms * (name != "eig")]  # JAX will not serialise its call on a GPU
    assert jax.export.export(both, platforms=exported)(arrays).mlir_module_serialized
    for platform in platforms:
        found = set(re.findall(r"stablehlo\.(while|rng)\b", lowered(both, platform, arrays)))
        loops = name in LOOPING or (name in BY_SINGULAR_VALUES and platform == "tpu")
        assert found == ({"while"} if loops else set())


def test_the_other_cpu_loops_stay_on_the_cpu():
    flip, big = jax.jit(jo.reverse.inplace), jax.ShapeDtypeStruct((2**20,), np.float32)
    for function, x in (flip, big), (jax.jit(partial(jo.group_by, num_groups=64)), perms):
        loops = ["stablehlo.while" in lowered(function, p, x) for p in ("cpu", "cuda", "tpu")]
        assert loops == [True, False, False]


def test_two_processes_train_as_one_does():
    script = Path(__file__).parent.parent / "docs/examples/two_processes.py"
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    one, two = (np.array(line.split(":")[1].split(), float) for line in done.stdout.splitlines())
    np.testing.assert_allclose(two, one, 1e-4)
    assert one[-1] < 0.8 * one[0]

"""What `accelerate` looks inside, what it nests with, and what it keeps."""

import re
import traceback

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import jaxops as jo
from jaxops.core.compat import Primitive
from jaxops.rewriting import walk
from tests.helpers import assert_same, mesh_of
from tests.rewriting.comparing import assert_near, assert_unchanged, normal, ops_in
from tests.sampling import thorough

X, KERNEL = normal(4, 6, 6, 4), normal(3, 3, 1, 4, seed=1)


def depthwise(x, kernel=KERNEL, **options):
    numbers = "NHWC", "HWIO", "NHWC"
    return lax.conv_general_dilated(x, kernel, (1, 1), "SAME", None, None, numbers, 4, **options)


def block(x, kernel=KERNEL):
    y = jnp.tanh(depthwise(x, kernel))
    return lax.reduce_window(y, -np.inf, lax.max, (1, 2, 2, 1), (1,) * 4, "SAME")


def loss(x, kernel=KERNEL):
    return (block(x, kernel) ** 2).sum()


def lowered(f, *args, platform="cpu"):
    return jax.jit(f).trace(*args).lower(lowering_platforms=(platform,)).as_text()


def over_devices(f):
    return jax.shard_map(f, mesh=mesh_of(AxisType.Auto), in_specs=P("d"), out_specs=P("d"))


AROUND = dict(
    jit=jax.jit,
    scan=lambda f: lambda x: lax.scan(lambda x, _: (f(x), x.sum()), x, length=2),
    cond=lambda f: lambda x: lax.cond(x.sum() > -99, f, jnp.sin, x),
    checkpoint=jax.checkpoint,
    vmap=lambda f: lambda x: jax.vmap(f, 2, 1)(jnp.stack([x, 2 * x], 2)),
    shard_map=over_devices,
    accelerate=jo.accelerate,
)
each_transform = pytest.mark.parametrize(
    "name", [thorough(name, unless=name == "scan") for name in AROUND]
)


@each_transform
@pytest.mark.thorough
def test_it_looks_inside(name):
    f = AROUND[name](block)
    assert "stablehlo.convolution" not in lowered(jo.accelerate(f), X)
    assert_unchanged(f, X)


@each_transform
def test_it_nests_in(name):
    def gradient(f):
        return jax.grad(lambda x: jax.tree.leaves(AROUND[name](f)(x))[0].var())

    assert "stablehlo.convolution" not in lowered(gradient(jo.accelerate(block)), X)
    assert_near(*(jax.jit(gradient(f))(X) for f in (jo.accelerate(block), block)), 2e-5)


@pytest.mark.thorough
def test_it_looks_inside_a_while_loop():
    def f(x):
        return lax.while_loop(lambda s: s[0] < 2, lambda s: (s[0] + 1, block(s[1])), (0, x))[1]

    assert ops_in(f, X) == {"conv", "max_pool"}
    assert_near(*(jax.jvp(each, [X], [X]) for each in (jo.accelerate(f), f)), 2e-5)


@pytest.mark.thorough
@pytest.mark.parametrize("axes", [(0, None), (None, 0), (0, 0)])
def test_gradients_for_each_example_and_for_each_member_of_an_ensemble(axes):
    args = [x if a is None else jnp.stack([x, -x]) for x, a in zip((X, KERNEL), axes, strict=True)]
    both = (
        jax.jit(jax.vmap(jax.grad(f, (0, 1)), axes))(*args) for f in (jo.accelerate(loss), loss)
    )
    assert_near(*both, 2e-5)
    assert_unchanged(jax.vmap(loss, axes), *args)


@pytest.mark.thorough
def test_it_runs_without_jit_and_transposes():
    assert_near(jax.grad(jo.accelerate(loss))(X), jax.grad(loss)(X), 2e-5)
    with jax.disable_jit():
        assert_near(jo.accelerate(loss)(X), loss(X), 2e-5)
    assert_near(
        *(jax.linear_transpose(f, X)(X) for f in (jo.accelerate(depthwise), depthwise)), 2e-5
    )


@pytest.mark.thorough
@pytest.mark.usefixtures("at_any_size")
def test_linear_steps_before_a_convolution_still_transpose():
    def f(x):
        return depthwise(x - x.mean((0, 1, 2)))

    assert_near(*(jax.linear_transpose(each, X)(X) for each in (jo.accelerate(f), f)), 2e-5)


@pytest.mark.thorough
@pytest.mark.parametrize("shape", ["4, 6, 6, 4", "b, 6, 6, 4", "b, h + 3, 6, 4"])
def test_it_exports(shape):
    def f(x):
        return jnp.sin(depthwise(x)).sum()

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), X.dtype)
    exported = jax.export.export(jax.jit(jo.accelerate(f)), platforms=["cpu", "cuda"])(spec)
    assert_near(exported.call(X), f(X), 2e-5)
    if "h" not in shape:  # JAX cannot transpose a convolution over a symbolic height
        assert_near(jax.grad(exported.call)(X), jax.grad(f)(X), 2e-5)


@pytest.mark.thorough
@pytest.mark.parametrize("axis_type, moving", [(AxisType.Auto, (0, 1)), (AxisType.Explicit, (0,))])
def test_a_sharded_batch_stays_where_it_is(axis_type, moving):
    """JAX itself has no gradient for the kernel over an explicit axis."""

    def f(x, kernel):
        return (depthwise(x, kernel) ** 2).sum()

    mesh = mesh_of(axis_type)
    x = jax.device_put(X, NamedSharding(mesh, P("d")))
    with jax.set_mesh(mesh):
        step = jax.jit(jax.grad(jo.accelerate(f), moving)).lower(x, np.asarray(KERNEL)).compile()
        gradients = step(x, np.asarray(KERNEL))
    assert "all-gather" not in step.as_text() and " convolution(" not in step.as_text()
    assert gradients[0].sharding.is_equivalent_to(x.sharding, 4)
    assert_near(jax.device_get(gradients), jax.grad(f, moving)(X, KERNEL), 2e-5)


def test_nothing_to_rewrite_is_the_same_program():
    def f(x):
        y, _ = lax.scan(lambda y, row: (jax.nn.relu(y @ row), None), x[0, 0, :4], x[:, 0, :4])
        return jax.checkpoint(jax.jit(jnp.sin))(y).sum() + x[1, 2].cumsum().max()

    assert lowered(jax.grad(jo.accelerate(f)), X) == lowered(jax.grad(f), X)


@pytest.mark.parametrize("platform", ["cuda", thorough("tpu")])
@pytest.mark.usefixtures("at_any_size")
def test_other_platforms_get_the_operations_that_they_got(platform):
    def f(x, kernel):
        y = depthwise(jax.nn.silu((x - x.mean((0, 1, 2))) * x[0, 0, 1] + x[0, 0, 0]), kernel)
        y = lax.reduce_window(jnp.tanh(y), 0.0, lax.add, (1, 2, 2, 1), (1,) * 4, "SAME") / 4
        return (jnp.sort(y) * jax.nn.dot_product_attention(y, y, y, is_causal=True)).sum()

    def operations(f):
        text = lowered(jax.value_and_grad(f, (0, 1)), X, KERNEL, platform=platform)
        heavy = "convolution|dot_general|reduce_window|select_and_scatter|sort|while|slice|pad"
        return sorted(re.findall(rf"stablehlo\.({heavy}|optimization_barrier)\b", text))

    assert len(ops_in(f, X, KERNEL)) == 4
    assert operations(jo.accelerate(f)) == operations(f)


def test_a_rule_of_the_users_own_is_kept():
    @jax.custom_vjp
    def reversed_gradient(x):
        return depthwise(x)

    reversed_gradient.defvjp(lambda x: (depthwise(x), None), lambda _, g: (-g,))
    gradient = jax.grad(jo.accelerate(lambda x: reversed_gradient(x).sum()))(X)
    assert_same(gradient, -np.ones_like(X))


def test_effects_happen_once_and_in_order():
    seen = []

    @jax.jit
    def f(x):
        jax.debug.callback(lambda: seen.append("before"), ordered=True)
        y = depthwise(x)
        jax.debug.callback(lambda: seen.append("after"), ordered=True)
        return y.sum()

    jax.jit(jax.grad(jo.accelerate(f)))(X)
    jax.effects_barrier()
    assert seen == ["before", "after"]


def test_a_reference_is_written():
    def f(total, x):
        total[...] += depthwise(x).sum()

    jo.accelerate(f)(total := jax.new_ref(1.0), X)
    np.testing.assert_allclose(total[...], 1 + depthwise(X).sum(), 1e-5)


def test_scopes_lines_and_precision_are_kept():
    def f(x):
        with jax.named_scope("stem"):
            return lax.conv(x, x[:, :, :1, :1], (1, 1), "SAME", precision="high")

    assert "precision HIGH>" in lowered(jo.accelerate(f), X, platform="cuda")
    text = jax.jit(jo.accelerate(f)).lower(X).as_text(debug_info=True)
    assert "stablehlo.convolution" not in text
    assert "stem/" in text and f'{__file__}":{f.__code__.co_firstlineno + 2}:' in text


def test_arguments_and_results_need_not_be_arrays():
    def f(x, layers, *, mode, repeats=1):
        for layer in layers * repeats:
            x = layer(x) if mode == "on" else x
        return dict(y=x, mode=mode, count=repeats, nothing=None)

    out = jo.accelerate(f)(X, [depthwise, jnp.sin], mode="on", repeats=2)
    assert_near(out.pop("y"), f(X, [depthwise, jnp.sin], mode="on", repeats=2)["y"], 2e-5)
    assert out == dict(mode="on", count=2, nothing=None)


def test_a_value_from_outside_has_its_gradient():
    def gradient(transform):
        return jax.jit(jax.grad(lambda k: transform(lambda x: depthwise(x, k).var())(X)))(KERNEL)

    assert_near(gradient(jo.accelerate), gradient(lambda f: f), 2e-5)


def test_the_walk_meets_each_equation_once(monkeypatch):
    """Written out, this function would have 2**12 calls of the layer."""
    asked, consult, f = [], walk.consult, jax.jit(depthwise)
    monkeypatch.setattr(walk, "consult", lambda site: asked.append(site) or consult(site))
    for _ in range(12):
        f = jax.jit(lambda x, f=f: f(f(x)))
    (row,) = jo.accelerate(f).explain(X).rows
    assert row.times == 2**12 and len(asked) == 1 + 2 * 12 + 1


def test_an_unknown_primitive_passes_through():
    halve = Primitive("halve")
    halve.def_impl(lambda x: x / 2)
    halve.def_abstract_eval(lambda x: x)
    assert_near(jo.accelerate(lambda x: halve.bind(depthwise(x)))(X), depthwise(X) / 2, 2e-5)


def test_what_cannot_be_traced_fails_at_the_users_line():
    def f(x):
        return x if x.sum() > 0 else -x

    with pytest.raises(TypeError, match="needs the value of an array") as caught:
        jo.accelerate(f)(X)
    frames = traceback.extract_tb(caught.value.__cause__.__traceback__)
    assert (__file__, f.__code__.co_firstlineno + 1) in [(e.filename, e.lineno) for e in frames]


def test_only_a_function_is_taken():
    with pytest.raises(TypeError, match="takes a function, got int"):
        jo.accelerate(3)


def test_explain_gives_the_line_the_layer_and_the_outcome():
    def f(x):
        return depthwise(depthwise(x)).cumsum(0)

    explanation = jo.accelerate(f).explain(jax.ShapeDtypeStruct(X.shape, X.dtype))
    conv, cumsum = explanation.rows
    assert conv.line == f"{__file__}:{depthwise.__code__.co_firstlineno + 2}"
    assert conv[1:] == (
        "conv_general_dilated: float32[4, 6, 6, 4], float32[3, 3, 1, 4]",
        "conv",
        None,
        2,
    )
    assert cumsum.line == f"{__file__}:{f.__code__.co_firstlineno + 1}"
    assert "left: XLA is as quick" in str(explanation) and not explanation.is_outside_grad

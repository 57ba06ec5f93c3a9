"""Unchanged models, with their state, random keys and other leaves. Gradients agree in float64."""

import importlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen

import jaxops as jo
from tests.rewriting.comparing import assert_near, normal, ops_in

pytestmark = [pytest.mark.thorough, pytest.mark.usefixtures("x64", "at_any_size")]


def images():
    return normal(4, 12, 12, 3, dtype=float)


def assert_same_step(loss, *args, ops, step=None, tolerance=1e-8):
    """The loss gives the state too. Each gradient is relative to the largest of them all."""
    step = step or (lambda f: jax.jit(jax.value_and_grad(f, has_aux=True)))
    assert ops_in(loss, *args) >= ops
    (ours, our_gradients), (theirs, gradients) = (
        step(f)(*args) for f in (jo.accelerate(loss), loss)
    )
    assert_near(ours, theirs, tolerance)
    assert_near(flat(our_gradients), flat(gradients), tolerance)


def flat(tree):
    return jnp.concatenate([leaf.ravel() for leaf in jax.tree.leaves(tree)])


class MobileBlock(linen.Module):
    @linen.compact
    def __call__(self, x, _):
        y = x
        for width, size, groups in (16, 1, 1), (16, 3, 16), (8, 1, 1):
            y = linen.Conv(width, (size, size), feature_group_count=groups)(y)
            y = linen.relu6(linen.BatchNorm(False, param_dtype=float)(y))
        return x + y, None


class Net(linen.Module):
    @linen.compact
    def __call__(self, x):
        x = linen.Conv(8, (3, 3), padding="REFLECT")(x)
        x = linen.max_pool(x, (3, 3), (2, 2), "SAME")
        stacked = dict(variable_axes=dict(params=0, batch_stats=0), split_rngs=dict(params=True))
        x, _ = linen.scan(linen.remat(MobileBlock), **stacked, length=2)()(x, None)
        x = linen.Dropout(0.3, deterministic=False)(linen.avg_pool(x, (2, 2), (2, 2)))
        tokens = x.reshape(len(x), 9, 8)
        mask = linen.make_causal_mask(tokens[..., 0])
        return linen.MultiHeadDotProductAttention(2)(tokens, mask=mask)


def test_linen():
    x, key = images(), jax.random.key(0)
    state = jax.tree.map(lambda x: x.astype(float), jax.jit(Net().init)(key, x))

    def loss(params, statistics, x, key):
        variables = dict(params=params, batch_stats=statistics)
        y, state = Net().apply(variables, x, rngs=dict(dropout=key), mutable="batch_stats")
        return (y**2).mean(), state

    ops = {"conv, input recomputed", "normalize", "max_pool", "avg_pool", "attention, causal"}
    assert_same_step(loss, state["params"], state["batch_stats"], x, key, ops=ops)


@pytest.fixture
def nnx():
    try:
        return importlib.import_module("flax.nnx")
    except ImportError as error:
        if jax.__version__ == "0.10.2":  # where CI counts on it
            raise
        pytest.skip(f"NNX does not run on this JAX: {error}")


def nnx_loss(model, x):
    return (model(x) ** 2).mean()


def train(nnx, transform, model):
    step = nnx.jit(nnx.value_and_grad(transform(nnx_loss)))
    return [step(model, images()) for _ in range(2)]


def train_on_states(nnx, transform, model):
    design, *states = nnx.split(model, nnx.Param, ...)
    loss = transform(lambda *states: nnx_loss(nnx.merge(design, *states, copy=True), images()))
    return jax.jit(jax.grad(loss))(*states)


def only_read(nnx, transform, model):
    model.eval()
    return jax.grad(transform(nnx_loss), 1)(model, images())


def call_and_switch(nnx, transform, model):
    call = transform(model)
    in_training = call(images()), call(images())
    model.eval()
    return in_training, call(images())


@pytest.mark.parametrize("use", [train, train_on_states, only_read, call_and_switch])
def test_nnx(nnx, use):
    def results_and_state(transform):
        options = dict(rngs=nnx.Rngs(0), param_dtype=float)
        tied = nnx.Conv(3, 3, (3, 3), feature_group_count=3, **options)
        model = nnx.Sequential(
            tied,
            nnx.BatchNorm(3, **options),
            nnx.Dropout(0.3, rngs=nnx.Rngs(1)),
            tied,
            lambda x: nnx.max_pool(x, (2, 2), (2, 2)),
        )
        nnx.update(model, jax.tree.map(jnp.float64, nnx.state(model, nnx.BatchStat)))
        assert ops_in(nnx_loss, model, images()) >= {"conv", "max_pool"}
        found = use(nnx, transform, model)
        return flat([found, nnx.state(model, nnx.BatchStat), nnx.state(model, nnx.RngCount)])

    assert_near(results_and_state(jo.accelerate), results_and_state(lambda f: f), 1e-8)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_equinox():
    import equinox as eqx

    keys = jax.random.split(jax.random.key(0), 4)
    model, state = eqx.nn.make_with_state(eqx.nn.Sequential)(
        [
            eqx.nn.Conv2d(3, 6, 3, padding=1, groups=3, key=keys[0]),
            eqx.nn.BatchNorm(6, "batch", mode="batch"),
            eqx.nn.Lambda(jax.nn.relu),
            eqx.nn.Conv2d(6, 4, 1, key=keys[1]),
            eqx.nn.MaxPool2d(2, 2),
            eqx.nn.Dropout(0.3),
            eqx.nn.AvgPool2d(2, 2),
        ]
    )

    def loss(model, state, x, keys):
        apply = jax.vmap(lambda x, key: model(x, state, key=key), 0, (0, None), "batch")
        y, state = apply(x, keys)
        return (y**2).mean(), state

    assert_same_step(
        loss,
        model,
        state,
        images().transpose(0, 3, 1, 2),
        keys,
        ops={"conv", "max_pool", "depthwise_conv"},
        step=lambda f: eqx.filter_jit(eqx.filter_value_and_grad(f, has_aux=True)),
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_equinox_module_stays_one():
    import equinox as eqx

    plain, x = eqx.nn.Conv2d(3, 3, 3, groups=3, key=jax.random.key(0)), images()[0].T

    def uses(model):
        doubled = eqx.tree_at(lambda model: model.weight, model, 2 * model.weight)
        return doubled(x), flat(eqx.filter_grad(lambda model: model(x).var())(doubled))

    model = jo.accelerate(plain)
    assert isinstance(model, eqx.nn.Conv2d) and model.explain(x).rows[0].op == "conv"
    assert "stablehlo.convolution" not in jax.jit(model).lower(x).as_text()
    assert_near(uses(model), uses(plain), 1e-8)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("transform", [lambda f: f, jax.jit])
def test_haiku_inside_its_transform(transform):
    import haiku as hk

    def block(x):
        x = hk.BatchNorm(True, True, 0.5)(hk.DepthwiseConv2D(1, 3)(x), is_training=True)
        return hk.dropout(hk.next_rng_key(), 0.3, x)

    def training(wrap):
        net = hk.transform_with_state(lambda x: (block(wrap(block)(x)) ** 3).mean())
        params, state = transform(net.init)(jax.random.key(0), images())
        step, found = transform(jax.grad(net.apply, has_aux=True)), []
        for seed in 1, 2:
            gradients, state = step(params, state, jax.random.key(seed), images())
            params = jax.tree.map(lambda w, g: w - g / 10, params, gradients)
            found += [params, state]
        return flat(found)

    assert_near(training(jo.accelerate), training(lambda f: f), 1e-8)


def test_a_keras_model_stays_one(keras, tmp_path):
    layers, x = keras.layers, np.float32(images())

    def uses(wrap):
        keras.utils.set_random_seed(0)
        stack = (
            layers.DepthwiseConv2D(3, activity_regularizer="l2"),
            layers.BatchNormalization(momentum=0.5),
        )
        plain = keras.Sequential([keras.Input((12, 12, 3)), *stack, layers.Dropout(0.3)])
        model = wrap(plain)
        found = [model(x, training=True), model(x, training=True)]
        plain.set_weights([weight + 1 for weight in plain.get_weights()])
        found.append(model(x))
        model.compile(keras.optimizers.SGD(1e-3), "mse")
        model.fit(x, x[:, 2:, 2:], epochs=2, shuffle=False, verbose=0)
        model.save(path := tmp_path / "model.keras")
        loaded = keras.saving.load_model(path)
        assert type(loaded) is keras.Sequential
        return model, flat([*found, *plain.get_weights(), loaded(x)])

    model, ours = uses(jo.accelerate)
    assert_near(ours, uses(lambda f: f)[1], 1e-4)
    assert "conv" in {row.op for row in model.explain(x, training=True).rows}
    assert "stablehlo.convolution" not in jax.jit(model).lower(x).as_text()


def test_keras_keeps_its_padding_masks(keras):
    embed = keras.Sequential([keras.layers.Embedding(5, 3, mask_zero=True), keras.layers.Dense(2)])
    ids, mean = jnp.array([[3, 1, 0, 0]]), keras.layers.GlobalAveragePooling1D()
    for f in embed, lambda ids: embed(ids):
        assert_near(mean(jo.accelerate(f)(ids)), embed(ids)[:, :2].mean(1), 1e-6)


def test_keras(keras):
    layers = keras.layers
    keras.utils.set_random_seed(0)
    wide = dict(dtype="float64")
    model = keras.Sequential(
        [
            keras.Input((12, 12, 3), **wide),
            layers.SeparableConv2D(8, 3, padding="same", **wide),
            layers.BatchNormalization(**wide),
            layers.Activation("silu", **wide),
            layers.DepthwiseConv2D(5, 2, "same", **wide),
            layers.Dropout(0.3, **wide),
            layers.MaxPooling2D(2, 1, **wide),
            layers.AveragePooling2D(2, padding="same", **wide),
        ]
    )

    def loss(weights, state, x):
        y, state = model.stateless_call(weights, state, x, training=True)
        return (y**2).mean(), state

    variables = model.trainable_variables, model.non_trainable_variables
    values = [[variable.value for variable in each] for each in variables]
    assert_same_step(loss, *values, images(), ops={"conv", "conv, input recomputed", "max_pool"})


def test_a_keras_model_that_has_been_fitted_compiles_its_step_again(keras):
    model, x = keras.Sequential([keras.layers.DepthwiseConv2D(1)]), np.float32(images())
    model.compile("sgd", "mse")
    model.fit(x, x, verbose=0)
    before = model.train_function
    (model := jo.accelerate(model)).fit(x, x, verbose=0)
    assert model.train_function is not before

"""Each function builds a model with random weights, and a batch. Its flag switches dropout on."""

import importlib
import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax

from benchmarks.models import designs
from benchmarks.rows import integers, normal

os.environ["KERAS_BACKEND"] = "jax"


class Model(NamedTuple):
    loss: Callable[..., Any]  # of the inputs; it gives the loss, and the state that has changed
    inputs: list[Any]  # the weights come first
    in_torch: Callable[[], Callable[[], Any]]  # makes the function for the loss and its gradients
    shares_weights: bool = True  # with that one
    in_keras: Any = None


def _cross_entropy(logits: Any, labels: Any) -> Any:
    return -(jax.nn.log_softmax(logits) * jax.nn.one_hot(labels, logits.shape[-1])).sum(-1).mean()


def _later(module: str, function: str, *args: Any) -> Any:
    return getattr(importlib.import_module(f"benchmarks.{module}"), function)(*args)


def in_flax(design: Callable[[], list[Any]], dropout: bool) -> Model:
    from benchmarks.models import in_flax

    name, rate, (weights, *batch) = design.__name__, designs.DROPOUT * dropout, design()
    statistics = designs.statistics(weights)

    def loss(weights: Any, statistics: Any, key: Any, *batch: Any) -> Any:
        return in_flax.loss(name, weights, statistics, key, rate, *batch)

    return Model(
        loss,
        [weights, statistics, jax.random.key(0), *batch],
        lambda: _later("models.in_torch", "trainer", name, weights, statistics, rate, *batch)[0],
    )


def of_a_task(module: str, name: str, _: bool) -> Model:
    task, key = (
        importlib.import_module(f"benchmarks.unchanged.{module}").TASKS[name](),
        jax.random.key(0),
    )
    params, batch = jax.jit(task.net.init)(key, *task.inputs), [task.labels, *task.inputs]
    size = sum(x.size for x in jax.tree.leaves(params))
    twin = partial(_later, "unchanged.sequences_in_torch", "trainer", name, size, *batch)
    return Model(task.loss, [params, key, *batch], twin, shares_weights=False)


def in_equinox(_: bool) -> Model:
    import equinox as eqx

    keys = jax.random.split(jax.random.key(0), 3)
    layers = [
        eqx.nn.Conv2d(3, 32, 3, padding=1, key=keys[0]),
        jax.nn.relu,
        eqx.nn.MaxPool2d(2, 2),
        eqx.nn.Conv2d(32, 32, 3, padding=1, groups=32, key=keys[1]),
        jax.nn.relu,
        eqx.nn.AvgPool2d(2, 2),
        jax.numpy.ravel,
        eqx.nn.Linear(32 * 16 * 16, 10, key=keys[2]),
    ]
    weights, rest = eqx.partition(layers, eqx.is_array)

    def loss(weights: Any, x: Any, labels: Any) -> Any:
        for layer in eqx.combine(weights, rest):
            x = jax.vmap(layer)(x)
        return _cross_entropy(x, labels), ()

    batch = normal(16, 3, 64, 64), integers(10, 16)
    rival = partial(_later, "unchanged.in_torch", "small_net", jax.tree.leaves(weights), *batch)
    return Model(loss, [weights, *batch], rival)


def in_keras(name: str, dropout: bool) -> Model:
    import keras

    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, name)(
        weights=None, input_shape=(96, 96, 3), classes=designs.CLASSES, classifier_activation=None
    )
    for layer in model.layers:
        if isinstance(layer, keras.layers.Dropout):
            layer.rate *= dropout

    def loss(weights: Any, state: Any, x: Any, labels: Any) -> Any:
        logits, state = model.stateless_call(weights, state, x, training=True)
        return _cross_entropy(logits, labels), state

    variables = model.trainable_variables, model.non_trainable_variables
    batch = 128 + 64 * normal(8, 96, 96, 3), integers(designs.CLASSES, 8)
    rival = partial(_later, "unchanged.in_torch", "from_keras", model, *batch)
    return Model(
        loss, [*([v.value for v in each] for each in variables), *batch], rival, in_keras=model
    )

"""The rows for unchanged models. A step is the loss, the changed state and the gradients."""

import importlib.util
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import jax
import numpy as np

import jaxops as jo
from benchmarks.measuring import Contender, take_turns
from benchmarks.models import designs
from benchmarks.rows import Mode, Rival, Row
from benchmarks.unchanged import models

PLAIN = "the same, without"
Transform: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]


def _compiled(step: Callable[..., Any], model: models.Model) -> Contender:
    inputs = jax.device_put(model.inputs)
    jax.clear_caches()  # so that the time to compile includes all the tracing
    start = time.perf_counter()
    compiled = jax.jit(step).lower(*inputs).compile()
    seconds, temporaries = time.perf_counter() - start, compiled.memory_analysis()
    return Contender(lambda: compiled(*inputs), None, temporaries.temp_size_in_bytes, seconds)


def _inside_grad(transform: Transform, model: models.Model) -> Contender:
    return _compiled(jax.value_and_grad(transform(model.loss), has_aux=True), model)


def _around_the_step(transform: Transform, model: models.Model) -> Contender:
    def step(weights: Any, *rest: Any) -> Any:
        value, gradients = jax.value_and_grad(model.loss, has_aux=True)(weights, *rest)
        return value, gradients, jax.tree.map(lambda w, g: w - 0.01 * g, weights, gradients)

    return _compiled(transform(step), model)


def _with_no_gradient(transform: Transform, model: models.Model) -> Contender:
    return _compiled(lambda *inputs: (transform(model.loss)(*inputs), ()), model)


def _for_each_example(transform: Transform, model: models.Model) -> Contender:
    def step(weights: Any, key: Any, *batch: Any) -> Any:
        both = jax.value_and_grad(transform(model.loss), has_aux=True)
        return jax.vmap(lambda *row: both(weights, key, *(x[None] for x in row)))(*batch)

    return _compiled(step, model)


def _by_fit(transform: Any, model: models.Model) -> Contender:
    """A call is an epoch of four steps, whose learning rate of 0 keeps the calls alike."""
    import keras

    net = keras.models.clone_model(model.in_keras)
    net.set_weights(model.in_keras.get_weights())
    net, batches = transform(net), [np.concatenate([x] * 4) for x in model.inputs[2:]]
    net.compile(keras.optimizers.SGD(0.0), keras.losses.SparseCategoricalCrossentropy(True))
    options = dict(batch_size=len(model.inputs[2]), shuffle=False, verbose=0)
    return Contender(lambda: (net.fit(*batches, **options).history["loss"], ()))


def _in_torch(model: models.Model) -> Contender:
    return Contender(model.in_torch())


def measure(row: Row, rounds: int) -> list[Contender]:
    model = row.inputs(True)
    contenders = [each(model) for each in (row.ours, *(rival.function for rival in row.rivals))]
    _compare(*(each.run() for each in contenders[:2]), f"{row.work}: accelerate changes it")
    if len(contenders) > 2 and model.shares_weights:
        calm = row.inputs(False)  # PyTorch's dropout has other bits
        values = jax.jit(calm.loss)(*calm.inputs)[0], calm.in_torch()()[0]
        np.testing.assert_allclose(*values, 1e-4, err_msg=f"{row.work}: PyTorch disagrees")
    take_turns(contenders, rounds, settle=True)
    return contenders


def _compare(ours: Any, theirs: Any, message: str) -> None:
    """In float32, rounding across a ReLU's kink moves a deep net's gradient by a few percent."""
    np.testing.assert_allclose(ours[0][0], theirs[0][0], 1e-4, err_msg=message)
    a, b = (np.concatenate([[0], *jax.tree.leaves(each[1])], None) for each in (ours, theirs))
    assert np.linalg.norm(a - b) <= 0.05 * np.linalg.norm(b), message


def _row(
    work: str, library: str, model: Any, step: Any = _inside_grad, has_twin: bool = False
) -> list[Row]:
    """Return no row if the library is missing. A twin is the same model in PyTorch."""
    has = importlib.util.find_spec
    rivals = [Rival(PLAIN, partial(step, lambda f: f))]
    rivals += [Rival("PyTorch", _in_torch)] * bool(has_twin and has("torch"))
    mode = Mode.LOSS if step is _with_no_gradient else Mode.GRADIENT
    row = Row(work, mode, model, partial(step, jo.accelerate), rivals)
    return [row] if has(library) else []


_sequence = partial(partial, models.of_a_task, "sequences")
_varied = partial(partial, models.of_a_task, "varied")
_flax, _keras = partial(partial, models.in_flax), partial(partial, models.in_keras)

_CONVOLUTIONAL = [
    ("Convolutions in a `scan` (`scanned_convnet`)", "Flax", _sequence("scanned_convnet")),
    ("MobileNetV2 (8 x 96 x 96)", "Flax", _flax(designs.mobilenet)),
    ("EfficientNetB0 (8 x 96 x 96)", "Keras", _keras("EfficientNetB0")),
    ("Xception (8 x 96 x 96)", "Keras", _keras("Xception")),
    ("A small CNN (2 convolutions and 2 pools, 16 x 64 x 64)", "Equinox", models.in_equinox),
    ("ConvNeXtTiny (8 x 96 x 96)", "Keras", _keras("ConvNeXtTiny")),
    ("ResNet-18 (8 x 96 x 96)", "Flax", _flax(designs.resnet)),
]
_SEQUENTIAL = [
    ("Mamba (`mamba`)", "Flax", _sequence("mamba")),
    ("A mixture of experts (`moe`)", "Flax", _sequence("moe")),
    ("GPT on 2,048 tokens (`long_gpt`)", "Flax", _sequence("long_gpt")),
    ("LSTM (`lstm`)", "Flax", _sequence("lstm")),
    ("Llama (`llama`)", "Flax", _sequence("llama")),
    ("GPT on 512 tokens (4 blocks of width 256, a batch of 4)", "Flax", _flax(designs.gpt)),
    ("BERT (`bert`)", "Flax", _sequence("bert")),
]
_MLP = "MLP (3 layers of width 1,024, 256 rows)", "Flax", _flax(designs.mlp)
ROWS = [
    row
    for title, library, model in [*_CONVOLUTIONAL, *_SEQUENTIAL, _MLP]
    for row in _row(f"{title}, in {library}", library.lower(), model, has_twin=True)
]

_KINDS = """vit unet wavenet vae graph_net bfloat16_decoder mixer gru linear_rnn stylizer long_bert
    small_cnn"""
VARIED = [row for name in _KINDS.split() for row in _row(f"`{name}`", "flax", _varied(name))]

_SEQUENCES = "scanned_convnet", "moe", "long_gpt", "mamba", "lstm", "llama", "bert"
_MODELS = {
    "MobileNetV2": _flax(designs.mobilenet),
    **{f"`{name}`": _sequence(name) for name in _SEQUENCES},
    **{f"`{name}`": _varied(name) for name in ("unet", "vae", "stylizer")},
}
ELSEWHERE = [
    *(
        row
        for name in ("MobileNetV2", "`scanned_convnet`", "`moe`")
        for row in _row(f"{name}, around the whole step", "flax", _MODELS[name], _around_the_step)
    ),
    *_row(
        "`small_cnn`, a gradient for each example", "flax", _varied("small_cnn"), _for_each_example
    ),
    *(
        row
        for name, model in _MODELS.items()
        for row in _row(f"{name}, with no gradient", "flax", model, _with_no_gradient)
    ),
    *_row("Keras's MobileNetV2, inside `grad`", "keras", _keras("MobileNetV2")),
    *_row("Keras's MobileNetV2, four steps of `fit`", "keras", _keras("MobileNetV2"), _by_fit),
]

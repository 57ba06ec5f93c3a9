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

PLAIN, NO_SLOWER = "the same, without", 0.95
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
    work: str,
    library: str,
    model: Any,
    target: float,
    against_torch: float | None = None,
    step: Any = _inside_grad,
) -> list[Row]:
    """There is a twin in PyTorch if there is a target against it."""
    has = importlib.util.find_spec
    rivals = [Rival(PLAIN, partial(step, lambda f: f), target)]
    rivals += [Rival("PyTorch", _in_torch, against_torch)] * bool(against_torch and has("torch"))
    return [Row(work, Mode.GRADIENT, model, partial(step, jo.accelerate), rivals)] * bool(
        has(library)
    )


def _rows(library: str, *rows: tuple[str, Any, float, float]) -> list[Row]:
    """Each has a title, what the library's function builds, and targets against JAX and PyTorch."""
    build = getattr(models, f"in_{library.lower()}")
    return [
        row
        for title, design, *targets in rows
        for row in _row(
            f"{title}, in {library}",
            library.lower(),
            partial(build, *filter(None, [design])),
            *targets,
        )
    ]


ROWS = [
    *_rows(
        "Flax",
        ("MobileNetV2, 8 x 96 x 96", designs.mobilenet, 6, 1),
        ("ResNet-18, 8 x 96 x 96", designs.resnet, 1.3, 1),
        ("GPT, 4 blocks of width 256, 4 x 512", designs.gpt, NO_SLOWER, 1),
        ("MLP, 3 layers of width 1,024, 256 rows", designs.mlp, NO_SLOWER, 1),
    ),
    *_rows("Equinox", ("A small CNN, 2 convolutions and 2 pools, 16 x 64 x 64", None, 4, 1)),
    *_rows(
        "Keras",
        ("EfficientNetB0, 8 x 96 x 96", "EfficientNetB0", 7, 1),
        ("Xception, 8 x 96 x 96", "Xception", 5.5, 1),
        ("ConvNeXtTiny, 8 x 96 x 96", "ConvNeXtTiny", 3.5, 1),
    ),
]

_sequence, _varied = (
    partial(partial, models.of_a_task, "sequences"),
    partial(partial, models.of_a_task, "varied"),
)
_TARGETS = dict(scanned_convnet=30, moe=2.2, long_gpt=2, mamba=1.7, lstm=1.2, llama=1.1, bert=1.1)
_KINDS = """vit unet wavenet vae graph_net bfloat16_decoder mixer gru linear_rnn stylizer long_bert
    small_cnn"""
_MOBILENET = partial(models.in_flax, designs.mobilenet)

SEQUENCES = [
    row
    for name, target in _TARGETS.items()
    for row in _row(f"`{name}`", "flax", _sequence(name), target, 1)
]
VARIED = [
    row for name in _KINDS.split() for row in _row(f"`{name}`", "flax", _varied(name), NO_SLOWER)
]
ELSEWHERE = [
    row
    for work, model, target, step in [
        ("MobileNetV2, around the whole step", _MOBILENET, 5, _around_the_step),
        (
            "`scanned_convnet`, around the whole step",
            _sequence("scanned_convnet"),
            20,
            _around_the_step,
        ),
        ("`moe`, around the whole step", _sequence("moe"), NO_SLOWER, _around_the_step),
        (
            "`small_cnn`, a gradient for each example",
            _varied("small_cnn"),
            NO_SLOWER,
            _for_each_example,
        ),
        ("MobileNetV2, with no gradient", _MOBILENET, NO_SLOWER, _with_no_gradient),
        *(
            (f"`{name}`, with no gradient", _sequence(name), NO_SLOWER, _with_no_gradient)
            for name in _TARGETS
        ),
        *(
            (f"`{name}`, with no gradient", _varied(name), NO_SLOWER, _with_no_gradient)
            for name in ("unet", "vae", "stylizer")
        ),
    ]
    for row in _row(work, "flax", model, target, step=step)
]
ELSEWHERE += [
    row
    for place, step in [("inside `grad`", _inside_grad), ("four steps of `fit`", _by_fit)]
    for row in _row(
        f"Keras's MobileNetV2, {place}",
        "keras",
        partial(models.in_keras, "MobileNetV2"),
        5,
        step=step,
    )
]

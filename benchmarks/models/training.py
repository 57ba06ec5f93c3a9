"""The rows for whole models. A step is the loss, its gradients and a plain update, in place."""

import importlib
import importlib.util
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from benchmarks.measuring import Contender, take_turns
from benchmarks.models import designs
from benchmarks.rows import Mode, Rival, Row

LEARNING_RATE = 1e-4
LIBRARIES = dict(jaxops="in_jaxops", Flax="in_flax", PyTorch="in_torch")


def module_of(library: str) -> Any:
    return importlib.import_module(f"benchmarks.models.{LIBRARIES[library]}")


def gradients(library: str, model: str, inputs: Sequence[Any]) -> list[np.ndarray]:
    """In float64, where no rounding crosses a ReLU's kink; without dropout, whose bits differ."""
    module = module_of(library)
    weights, *batch = jax.tree.map(lambda x: np.float64(x) if x.dtype.kind == "f" else x, inputs)
    if library == "PyTorch":
        found = module.trainer(model, weights, designs.statistics(weights), 0.0, *batch)[0]()[1]
        return [x.numpy() for x in found]

    def loss(own: Any, *batch: Any) -> Any:
        return module.loss(model, own, designs.statistics(weights), jax.random.key(0), 0.0, *batch)[
            0
        ]

    with jax.enable_x64(True):
        return jax.device_get(jax.jit(jax.grad(loss))(module.arranged(weights), *batch))


def compare(ours: Any, library: str, model: str, inputs: Sequence[Any]) -> None:
    with jax.enable_x64(True):
        trees = module_of(library).arranged(ours), gradients(library, model, inputs)
    largest = max(abs(x).max() for x in jax.tree.leaves(ours))
    for a, b in zip(*map(jax.tree.leaves, trees), strict=True):
        message = f"{model}: the gradients of jaxops and {library} disagree"
        np.testing.assert_allclose(a, b, 1e-6, 1e-9 * largest, err_msg=message)


def step(library: str, model: str, state: Any, batch: Any) -> Any:
    (weights, statistics, _), keys = state, jax.random.split(state[2])
    (value, statistics), found = jax.value_and_grad(module_of(library).loss, 1, has_aux=True)(
        model, weights, statistics, keys[0], designs.DROPOUT, *batch
    )
    weights = jax.tree.map(lambda w, g: w - LEARNING_RATE * g, weights, found)
    return (weights, statistics, keys[1]), value


def _stepper(library: str, model: str, weights: Any, *batch: Any) -> Contender:
    module, statistics = module_of(library), designs.statistics(weights)
    if library == "PyTorch":
        differentiate, leaves = module.trainer(model, weights, statistics, designs.DROPOUT, *batch)

        def update() -> None:
            for leaf, gradient in zip(leaves, differentiate()[1], strict=True):
                leaf.sub_(gradient, alpha=LEARNING_RATE)

        return Contender(update)

    state, batch = jax.tree.map(jax.numpy.array, ((module.arranged(weights), statistics), batch))
    jax.clear_caches()  # so that the time to compile includes all the tracing
    state, start = (*state, jax.random.key(0)), time.perf_counter()
    compiled = (
        jax.jit(partial(step, library, model), donate_argnums=0).lower(state, batch).compile()
    )
    seconds = time.perf_counter() - start

    def run() -> Any:
        nonlocal state
        state, value = compiled(state, batch)
        return value

    return Contender(run, None, compiled.memory_analysis().temp_size_in_bytes, seconds)


def measure(row: Row, rounds: int) -> list[Contender]:
    inputs, model = row.inputs(), row.inputs.__name__
    contenders = [each(*inputs) for each in (row.ours, *(rival.function for rival in row.rivals))]
    ours = gradients("jaxops", model, inputs)
    for rival in row.rivals:
        compare(ours, rival.label, model, inputs)
    take_turns(contenders, rounds, settle=True)
    return contenders


def _row(work: str, inputs: Any) -> Row:
    rivals = [
        Rival(library, partial(_stepper, library, inputs.__name__))
        for library in ("Flax", "PyTorch")
        if importlib.util.find_spec(LIBRARIES[library].removeprefix("in_"))
    ]
    return Row(work, Mode.STEP, inputs, partial(_stepper, "jaxops", inputs.__name__), rivals)


_ALL = [
    _row("MobileNetV2, 8 x 96 x 96", designs.mobilenet),
    _row("ResNet-18, 8 x 96 x 96", designs.resnet),
    _row("GPT, 4 blocks of width 256, 4 x 512", designs.gpt),
    _row("Bidirectional LSTM with CTC, 32 x 100", designs.bilstm),
]
ROWS = [row for row in _ALL if row.rivals]

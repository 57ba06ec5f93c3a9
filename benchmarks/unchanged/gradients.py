"""The rows for unchanged models. A step is the loss, the changed state and the gradients."""

import importlib.util
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

import jaxops as jo
from benchmarks.measuring import Contender, take_turns
from benchmarks.models import designs
from benchmarks.rows import Mode, Rival, Row
from benchmarks.unchanged import models

PLAIN = "the same, without"


def _in_jax(transform: Callable[..., Any], model: models.Model) -> Contender:
    inputs = jax.device_put(model.inputs)
    jax.clear_caches()  # so that the time to compile includes all the tracing
    start = time.perf_counter()
    step = jax.jit(jax.value_and_grad(transform(model.loss), has_aux=True))
    compiled = step.lower(*inputs).compile()
    seconds, temporaries = time.perf_counter() - start, compiled.memory_analysis()
    return Contender(lambda: compiled(*inputs), None, temporaries.temp_size_in_bytes, seconds)


def _in_torch(model: models.Model) -> Contender:
    return Contender(model.in_torch())


def measure(row: Row, rounds: int) -> list[Contender]:
    model = row.inputs(True)
    contenders = [each(model) for each in (row.ours, *(rival.function for rival in row.rivals))]
    _compare(*(each.run() for each in contenders[:2]), f"{row.work}: accelerate changes it")
    if len(contenders) > 2:
        calm = row.inputs(False)  # PyTorch's dropout has other bits
        values = jax.jit(calm.loss)(*calm.inputs)[0], calm.in_torch()()[0]
        np.testing.assert_allclose(*values, 1e-4, err_msg=f"{row.work}: PyTorch disagrees")
    take_turns(contenders, rounds, settle=True)
    return contenders


def _compare(ours: Any, theirs: Any, message: str) -> None:
    """In float32, rounding across a ReLU's kink moves a deep net's gradient by a few percent."""
    np.testing.assert_allclose(ours[0][0], theirs[0][0], 1e-4, err_msg=message)
    a, b = (np.concatenate(jax.tree.leaves(each[1]), None) for each in (ours, theirs))
    assert np.linalg.norm(a - b) < 0.05 * np.linalg.norm(b), message


def _rows(library: str, *rows: tuple[str, Any, float, float | None]) -> list[Row]:
    """Each has a title, what the library's function builds, and targets against JAX and PyTorch."""
    has = importlib.util.find_spec
    return [
        Row(
            f"{title}, in {library}",
            Mode.GRADIENT,
            partial(getattr(models, f"in_{library.lower()}"), *filter(None, [design])),
            partial(_in_jax, jo.accelerate),
            [Rival(PLAIN, partial(_in_jax, lambda f: f), plain)]
            + [Rival("PyTorch", _in_torch, torch)] * bool(has("torch")),
        )
        for title, design, plain, torch in rows
        if has(library.lower())
    ]


ROWS = [
    *_rows(
        "Flax",
        ("MobileNetV2, 8 x 96 x 96", designs.mobilenet, 6, 1.3),
        ("ResNet-18, 8 x 96 x 96", designs.resnet, 1.3, 1),
        ("GPT, 4 blocks of width 256, 4 x 512", designs.gpt, 0.95, None),
        ("MLP, 3 layers of width 1,024, 256 rows", designs.mlp, 0.95, None),
    ),
    *_rows("Equinox", ("A small CNN, 2 convolutions and 2 pools, 16 x 64 x 64", None, 4, 1)),
    *_rows(
        "Keras",
        ("EfficientNetB0, 8 x 96 x 96", "EfficientNetB0", 7, 1),
        ("Xception, 8 x 96 x 96", "Xception", 5.5, 1),
        ("ConvNeXtTiny, 8 x 96 x 96", "ConvNeXtTiny", 3.5, 1),
    ),
]

"""The rows for pretrained models from Hugging Face, exported with PyTorch's defaults."""

import functools
import importlib.util
import tempfile
import warnings
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jaxops as jo
from benchmarks.measuring import Contender, in_a_process, take_turns
from benchmarks.rows import Mode, Rival, Row, integers, normal
from benchmarks.saved.running import compiled

LANGUAGE = "AutoModelForCausalLM"


def _text(rows: int, length: int) -> dict[str, np.ndarray]:
    mask = np.ones((rows, length), np.int64)
    mask[-1, length // 2 :] = 0
    return dict(input_ids=np.int64(integers(30_000, rows, length)), attention_mask=mask)


def _images(rows: int) -> dict[str, np.ndarray]:
    return dict(pixel_values=normal(rows, 3, 224, 224))


def _in_pytorch(kind: str, name: str, feeds: Any) -> tuple[Any, Any]:
    import torch
    import transformers

    model = getattr(transformers, kind).from_pretrained(name, dtype=torch.float32).eval()
    model.config.use_cache = False
    return model, {name: torch.from_numpy(x) for name, x in feeds.items()}


def _export(kind: str, name: str, feeds: Any, path: Path) -> None:
    import torch

    model, tensors = _in_pytorch(kind, name, feeds)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, (), path, kwargs=tensors, verbose=False)


def _pytorchs_step(kind: str, name: str, feeds: Any) -> Contender:
    from torch.nn.functional import cross_entropy

    model, tensors = _in_pytorch(kind, name, feeds)

    def step() -> float:
        model.zero_grad()
        y = model(**tensors)[0]
        if kind == LANGUAGE:
            loss = cross_entropy(y.flatten(0, 1), tensors["input_ids"].roll(-1, 1).flatten())
        else:
            loss = y.cos().mean()
        loss.backward()
        return loss.item()

    return Contender(step)


def _our_step(kind: str, path: Path, feeds: Any) -> Contender:
    import optax

    with warnings.catch_warnings(action="ignore"):  # of the batch norms that were folded
        graph = jo.load_onnx(path, trainable=True)
    f = graph.function(output := graph.outputs[0])

    def loss(params: Any, feeds: Any) -> Any:
        y = f(params, feeds)[output]
        if kind != LANGUAGE:
            return jax.numpy.cos(y).mean()
        labels = jax.numpy.roll(feeds["input_ids"], -1, 1)
        return optax.softmax_cross_entropy_with_integer_labels(y, labels).mean()

    return compiled(jax.value_and_grad(loss), graph.params, feeds)


def measure(row: Row, rounds: int) -> list[Contender]:
    (kind, name), feeds = row.ours(), row.inputs()
    with tempfile.TemporaryDirectory() as folder:
        in_a_process(_export, kind, name, feeds, path := Path(folder, "model.onnx"))
        ours, theirs = _our_step(kind, path, feeds), _pytorchs_step(kind, name, feeds)
    message = f"{row.work}: the file and PyTorch disagree"
    np.testing.assert_allclose(ours.run()[0], theirs.run(), 1e-4, err_msg=message)
    take_turns([ours, theirs], min(rounds, 5), settle=True)
    return [ours, theirs]


_MODELS = {
    "DistilGPT2, 4 x 128": (LANGUAGE, "distilbert/distilgpt2", _text, 4, 128),
    "SmolLM2-135M, 4 x 128": (LANGUAGE, "HuggingFaceTB/SmolLM2-135M-Instruct", _text, 4, 128),
    "MiniLM-L6, 8 x 128": ("AutoModel", "sentence-transformers/all-MiniLM-L6-v2", _text, 8, 128),
    "DINOv2-small, 4 x 224 x 224": ("AutoModel", "facebook/dinov2-small", _images, 4),
    "ResNet-50, 4 x 224 x 224": ("AutoModel", "microsoft/resnet-50", _images, 4),
}
ROWS = [
    Row(
        work,
        Mode.PRETRAINED,
        functools.partial(*inputs),
        functools.partial(tuple, (kind, name)),
        [Rival("PyTorch", _pytorchs_step)],
    )
    for work, (kind, name, *inputs) in _MODELS.items()
    if importlib.util.find_spec("transformers")
]

"""A pretrained model, downloaded from the Hugging Face Hub, beside onnxruntime."""

import jax
import numpy as np
import pytest

import jaxops as jo
from tests.onnx.building import assert_agree

pytestmark = pytest.mark.shipping


def tokens(rows, length):
    """The last row is half padding."""
    ids = np.random.default_rng(0).integers(30_000, size=(rows, length))
    mask = np.ones_like(ids)
    mask[-1, length // 2 + 1 :] = 0
    return dict(input_ids=ids, attention_mask=mask, token_type_ids=0 * ids)


def test_minilm_runs_at_any_size_and_is_saved_after_a_step(tmp_path):
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession

    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    graph = jo.load_onnx(path, trainable=True)
    f = jax.jit(graph.function(graph.outputs))
    for feeds in tokens(1, 1), tokens(3, 17):
        expected = InferenceSession(path).run(None, feeds)
        assert_agree(f(graph.params, feeds).values(), expected, 0, 1e-4)

    def loss(states):
        return states[:, 0, :8].sum()

    gradients = jax.grad(lambda params: loss(f(params, feeds)["last_hidden_state"]))(graph.params)
    rate = 0.02 / sum((g**2).sum() for g in gradients.values())  # so the loss falls by 0.02
    graph.save(tmp_path / "m.onnx", {n: w - rate * gradients[n] for n, w in graph.params.items()})
    (after,) = InferenceSession(tmp_path / "m.onnx").run(None, feeds)
    assert loss(expected[0]) - loss(after) == pytest.approx(0.02, rel=0.05)

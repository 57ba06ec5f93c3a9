"""Tiny models with random weights, exported as users do, and trained beside PyTorch."""

import copy
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import onnxruntime
import pytest

import jaxops as jo

pytestmark = [pytest.mark.pytorch, pytest.mark.filterwarnings("ignore")]

RATE = 0.05
SIZES = dict(hidden_size=16, intermediate_size=24, num_hidden_layers=2, num_attention_heads=4)
TEXT = dict(vocab_size=40, max_position_embeddings=16, pad_token_id=0)
MODELS = dict(
    GPT2LMHeadModel=dict(vocab_size=40, n_embd=16, n_layer=2, n_head=2, use_cache=False),
    LlamaForCausalLM=SIZES
    | TEXT
    | dict(num_key_value_heads=2, tie_word_embeddings=True, use_cache=False),
    BertForMaskedLM=SIZES | TEXT,
    ViTForImageClassification=SIZES | dict(image_size=8, patch_size=4),
)


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch", reason="no pytorch extra")


def made(torch, name, is_trained=True):
    import transformers

    torch.manual_seed(0)
    kind = getattr(transformers, name)
    model = kind(kind.config_class(**MODELS[name])).eval()
    for weight in model.parameters() if is_trained else ():
        weight.data += 0.2 * torch.randn_like(weight)
    if name.startswith("ViT"):
        return model, dict(pixel_values=torch.randn(3, 3, 8, 8))
    mask = torch.ones(3, 6, dtype=torch.long)
    mask[0, 4:] = 0
    return model, dict(input_ids=torch.randint(1, 40, (3, 6)), attention_mask=mask)


def optimised(path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path.with_stem("optimised"))
    onnxruntime.InferenceSession(path, options)
    return path.with_stem("optimised")


def trained_by_pytorch(torch, model, feeds):
    model = copy.deepcopy(model)
    optimizer = torch.optim.SGD(model.parameters(), RATE)
    for _ in range(3):
        optimizer.zero_grad()
        model(**feeds).logits.sin().mean().backward()
        optimizer.step()
    return model


def assert_trains_alike(torch, model, feeds, path):
    """Return the weights after three steps, and PyTorch's."""
    graph, arrays = jo.load_onnx(path, trainable=True), {n: x.numpy() for n, x in feeds.items()}
    f, params = graph.function("logits"), graph.params
    slopes = jax.jit(jax.grad(lambda params: jnp.sin(f(params, arrays)["logits"]).mean()))
    for _ in range(3):
        params = jax.tree.map(lambda w, g: w - RATE * g, params, slopes(params))
    graph.save(path.with_stem("tuned"), params)
    (logits,) = onnxruntime.InferenceSession(path.with_stem("tuned")).run(None, arrays)
    tuned = trained_by_pytorch(torch, model, feeds)
    np.testing.assert_allclose(logits, tuned(**feeds).logits.detach(), atol=2e-5)
    assert len(params) == len(list(model.parameters()))
    return params, tuned.state_dict()


def assert_named_alike(params, state_dict):
    for name, x in params.items():
        np.testing.assert_allclose(x, state_dict[name].numpy(), atol=1e-5, strict=True)


@pytest.mark.parametrize("name", MODELS)
def test_a_default_export_trains_as_pytorch_does(torch, name, tmp_path):
    (model, feeds), path = made(torch, name), tmp_path / "model.onnx"
    torch.onnx.export(model, (), path, kwargs=feeds, output_names=["logits"], external_data=False)
    params, state_dict = assert_trains_alike(torch, model, feeds, path)
    assert_named_alike({n: x for n, x in params.items() if "/" not in n}, state_dict)
    assert all("/embedding" in name for name in params if "/" in name)
    assert_trains_alike(torch, model, feeds, optimised(path))


def test_torchscripts_kernels_are_named_and_tied(torch, tmp_path):
    class Logits(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model, self.lm_head = model.model, model.lm_head

        def forward(self, ids, mask):
            return self.lm_head(self.model(ids, mask).last_hidden_state)

    (model, feeds), path = made(torch, "LlamaForCausalLM"), tmp_path / "model.onnx"
    names = dict(input_names=[*feeds], output_names=["logits"])
    torch.onnx.export(Logits().eval(), (*feeds.values(),), path, dynamo=False, **names)
    assert_named_alike(*assert_trains_alike(torch, model, feeds, path))


def test_what_an_untrained_model_loses_is_said_and_the_option_keeps_it(torch, tmp_path):
    (model, feeds), path = made(torch, "LlamaForCausalLM", False), tmp_path / "model.onnx"
    torch.onnx.export(model, (), path, kwargs=feeds, output_names=["logits"])
    with pytest.warns(UserWarning, match=r"lacks 'model\.layers\.0\.\w+norm.*optimize=False"):
        jo.load_onnx(path, trainable=True)
    with warnings.catch_warnings(action="error"):
        assert len(jo.load_onnx(path, trainable=lambda name: "1.mlp" in name).params) == 3
    torch.onnx.export(model, (), path, kwargs=feeds, output_names=["logits"], optimize=False)
    assert not jo.load_onnx(path, trainable=True).lost_in_export
    assert_named_alike(*assert_trains_alike(torch, model, feeds, path))


def test_a_folded_batch_norm_is_said(torch, tmp_path):
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4)).eval()
    torch.onnx.export(model, (torch.randn(2, 3, 5, 5),), tmp_path / "model.onnx")
    with pytest.warns(UserWarning, match=r"lacks '1\.weight', '1\.bias'.*batch norms"):
        jo.load_onnx(tmp_path / "model.onnx", trainable=True)

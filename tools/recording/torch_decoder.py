"""Export a small decoder as users do, with its constants folded, and record a step of SGD."""

import io

import numpy as np
import onnx
import torch
from torch import nn

from tests.store import RECORDED, save

RATE = 0.01


class Decoder(nn.Module):
    """Beside its weights, it has exponents, masks, tables of angles and a buffer of scales."""

    def __init__(self):
        super().__init__()
        self.embed, self.mix, self.head = nn.Embedding(9, 8), nn.Linear(8, 24), nn.Linear(8, 1)
        self.gain, self.layer_scale = nn.Parameter(torch.ones(8)), nn.Parameter(torch.ones(8))
        self.register_buffer("frequencies", torch.tensor([1.0, 0.1]))
        self.register_buffer("deviations", torch.rand(8) + 0.5)

    def forward(self, tokens):
        x, places = self.embed(tokens) / self.deviations, torch.arange(tokens.shape[1])
        normed = x * (x.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt() * self.gain
        q, k, v = self.mix(normed).unflatten(2, (3, 2, 4)).permute(2, 0, 3, 1, 4)
        angles = (places[:, None] * self.frequencies).repeat(1, 2)
        q, k = (
            y * angles.cos() + torch.cat([-y[..., 2:], y[..., :2]], -1) * angles.sin()
            for y in (q, k)
        )
        sees = (places[:, None] >= places) & (tokens != 0)[:, None, None]
        y = nn.functional.scaled_dot_product_attention(q, k, v, sees)
        y = self.head(x + self.layer_scale * y.transpose(1, 2).flatten(2))
        return y * (tokens != 0)[..., None]  # the exporters differ on a query that sees no key


def exports(model, x):
    names, file = dict(input_names=["x"], output_names=["y"]), io.BytesIO()
    torch.onnx.export(model, (x,), file, dynamo=False, opset_version=14, **names)
    yield "scripted", onnx.ModelProto.FromString(file.getvalue())
    yield "Attention", torch.onnx.export(model, (x,), opset_version=23, **names).model_proto
    yield "with notes", (proto := torch.onnx.export(model, (x,), **names).model_proto)
    proto.ClearField("producer_name")
    proto.graph.ClearField("value_info")
    for part in proto.graph, *proto.graph.initializer:
        part.ClearField("metadata_props")
    yield "without notes", proto


def record():
    model, x = Decoder().eval(), torch.tensor([[0, 0, 3, 1, 4], [2, 7, 1, 8, 5]])
    with torch.no_grad():
        for weight in model.parameters():
            weight.normal_(0, 0.5)
    files = {}
    for name, proto in exports(model, x):
        for node in proto.graph.node:
            node.ClearField("metadata_props")  # these hold the paths of source files
            node.ClearField("doc_string")
        files[name] = np.frombuffer(proto.SerializeToString(), np.uint8)
    model(x).sin().sum().backward()
    torch.optim.SGD(model.parameters(), RATE).step()
    after, sizes = model(x).detach().numpy(), np.array([w.numel() for w in model.parameters()])
    return dict(files=files, step=dict(x=x.numpy(), rate=RATE, y=after, sizes=sizes))


if __name__ == "__main__":
    torch.manual_seed(0)
    save(RECORDED / f"pytorch-{torch.__version__.partition('+')[0]}/decoder.npz", record())

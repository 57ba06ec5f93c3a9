"""Export small PyTorch models to ONNX, and record their values and gradients.

Each is exported twice: by TorchScript at opset 14 or 11, and by `torch.export` at its default.
"""

import io

import numpy as np
import onnx
import torch
from torch import nn

from tests.store import RECORDED, save


def unit(channels, out, size, stride=1, groups=1, activation=nn.ReLU):
    convolution = nn.Conv2d(channels, out, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(out), activation())


class ResNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(unit(3, 4, 7, 2), nn.MaxPool2d(3, 2, 1))
        self.block = nn.Sequential(unit(4, 6, 3, 2), unit(6, 6, 3, activation=nn.Identity))
        self.shortcut = unit(4, 6, 1, 2, activation=nn.Identity)
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(6, 3))

    def forward(self, x):
        x = self.stem(x)
        return self.head((self.block(x) + self.shortcut(x)).relu())


class MobileNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = unit(3, 4, 3, 2, activation=nn.Hardswish)
        self.wide = nn.Sequential(unit(4, 8, 1, activation=nn.ReLU6), unit(8, 8, 3, groups=8))
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(8, 8, 1), nn.Hardsigmoid())
        self.narrow = unit(8, 4, 1, activation=nn.Identity)
        self.head = nn.Sequential(nn.Dropout(), nn.Linear(4, 3))

    def forward(self, x):
        wide = self.wide(x := self.stem(x))
        return self.head((x + self.narrow(wide * self.gate(wide))).mean((2, 3)))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(9, 3), nn.Linear(4, 3)
        self.lstm = nn.LSTM(3, 2, 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(4, 4, batch_first=True)

    def forward(self, tokens):
        return self.head(self.gru(self.lstm(self.embed(tokens))[0])[1][0])


class Transformer(nn.Module):
    """It counts its positions in int64, past the padding, as RoBERTa does."""

    def __init__(self):
        super().__init__()
        self.embed, self.place = nn.Embedding(9, 4), nn.Embedding(12, 4)
        self.norm, self.mix = nn.LayerNorm(4), nn.Linear(4, 12)
        self.feed = nn.Sequential(nn.LayerNorm(4), nn.Linear(4, 6), nn.GELU(), nn.Linear(6, 4))

    def forward(self, tokens):
        shown = (tokens != 0).long()
        x = self.embed(tokens) + self.place(shown.cumsum(1) * shown + 1)
        q, k, v = (
            self.mix(self.norm(x)).reshape(x.shape[0], x.shape[1], 3, 2, 2).permute(2, 0, 3, 1, 4)
        )
        y = nn.functional.scaled_dot_product_attention(q, k, v, shown.bool()[:, None, None])
        x = x + y.transpose(1, 2).flatten(2)
        return x + self.feed(x)


def exported(model, x, is_scripted):
    free = {0: "batch"} if x.is_floating_point() else {0: "batch", 1: "length"}
    names = dict(input_names=["x"], output_names=["y"])
    if is_scripted:
        opset, file = 11 if isinstance(model, ResNet | Recurrent) else 14, io.BytesIO()
        options = dict(opset_version=opset, do_constant_folding=False, dynamic_axes=dict(x=free))
        torch.onnx.export(model, (x,), file, dynamo=False, **names, **options)
        proto = onnx.ModelProto.FromString(file.getvalue())
    else:
        proto = torch.onnx.export(
            model, (x,), dynamic_shapes=[free], optimize=False, **names
        ).model_proto
    graphs = proto.graph, *proto.functions
    for part in *graphs, *(node for graph in graphs for node in graph.node):
        part.ClearField("metadata_props")  # these hold the paths of source files
        part.ClearField("doc_string")
    return np.frombuffer(proto.SerializeToString(), np.uint8)


def record(model, is_scripted):
    """It runs on another batch size, and length, than it was exported with."""
    with torch.no_grad():
        for name, x in model.eval().state_dict().items():
            if x.is_floating_point():
                x.uniform_(0.5, 1.5) if "var" in name else x.normal_(0, 0.5)
    if isinstance(model, ResNet | MobileNet):
        example, x = torch.randn(2, 3, 12, 12), torch.randn(3, 3, 12, 12)
    else:
        example, x = torch.randint(1, 9, (2, 4)), torch.randint(1, 9, (3, 6))
        x[0, 4:] = 0
    y, weights = model(x), dict(model.named_parameters())
    gradients = torch.autograd.grad(y.sin().sum(), [*weights.values()])
    return dict(
        model=exported(model, example, is_scripted),
        x=x.numpy(),
        y=y.detach().numpy(),
        names=list(weights),
        gradients=[gradient.numpy() for gradient in gradients],
    )


if __name__ == "__main__":
    torch.manual_seed(0)
    records = {
        f"{kind.__name__} {how}": record(kind(), how == "scripted")
        for kind in (ResNet, MobileNet, Recurrent, Transformer)
        for how in ("scripted", "exported")
    }
    save(RECORDED / f"pytorch-{torch.__version__.partition('+')[0]}/exports.npz", records)

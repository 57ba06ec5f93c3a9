"""What an ONNX model tells of its weights: how each op uses its inputs, and PyTorch's notes."""

import re
from typing import Any

from jaxops.graph import uses
from jaxops.graph.weights import IN_THE_CODE, STATISTIC, Notes
from jaxops.onnx.decoding import graphs_in
from jaxops.onnx.pytorch_notes import Export

PARTS = uses.parts(
    {
        "moved unread": "Cast CastLike Reshape Flatten Squeeze Unsqueeze Transpose Expand Tile Neg"
        " Slice Split Trilu DepthToSpace SpaceToDepth SplitToSequence ConcatFromSequence",
        "moved discrete": "SequenceAt",
        "moved setting": "Pad Resize Upsample Clip Dropout",
        "unread": "Shape Size EyeLike ConstantOfShape RandomNormalLike RandomUniformLike",
        "discrete": "Equal Greater GreaterOrEqual Less LessOrEqual IsNaN IsInf ArgMax ArgMin"
        " NonZero Sign Floor Ceil Round Bernoulli Multinomial",
        "layer": "MatMul Gemm Einsum Conv ConvTranspose PRelu LayerNormalization RMSNormalization"
        " InstanceNormalization GroupNormalization SimplifiedLayerNormalization"
        " com.microsoft.FusedMatMul com.microsoft.FusedGemm",
        "layer layer layer added": "com.microsoft.FusedConv",
        "other layer": "com.microsoft.BiasGelu com.microsoft.FastGelu",
        "added added layer": "com.microsoft.SkipLayerNormalization"
        " com.microsoft.SkipSimplifiedLayerNormalization",
        "discrete discrete table table table layer layer discrete": "com.microsoft"
        ".EmbedLayerNormalization",
        "layer layer layer discrete state added discrete": "com.microsoft.Attention",
        "other other other layer discrete added state": "com.microsoft.MultiHeadAttention",
        "other other other state state discrete discrete angles angles discrete added": "com"
        ".microsoft.GroupQueryAttention",
        "other discrete angles": "com.microsoft.RotaryEmbedding",
        "layer layer layer statistic": "BatchNormalization",
        "layer layer layer layer discrete state state layer": "RNN GRU LSTM",
        "layer layer layer state": "CausalConvWithState",
        "layer layer other layer other": "DeformConv",
        "table discrete": "Gather GatherElements GatherND",
        "added": "Add Sum",
        "added subtracted": "Sub",
        "factor": "Mul",
        "factor divisor": "Div",
        "joined": "Concat SequenceConstruct",
        "discrete joined": "Where",
        "joined discrete joined": "ScatterND ScatterElements Scatter",
        "other exponent": "Pow",
        "root": "Sqrt",
        "sine": "Sin",
        "cosine": "Cos",
        "other angles": "RotaryEmbedding",
        "softmax": "Softmax",
        "setting": "Range OneHot NonMaxSuppression MelWeightMatrix",
        "other setting": "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss STFT RoiAlign",
        "quantised setting": "QuantizeLinear DequantizeLinear DynamicQuantizeLinear"
        " com.microsoft.QuantizeLinear com.microsoft.DequantizeLinear"
        " com.microsoft.GatherBlockQuantized",
        "other quantised setting": "MatMulInteger ConvInteger com.microsoft.MatMulNBits"
        " com.microsoft.DynamicQuantizeMatMul com.microsoft.MatMulIntegerToFloat",
        "other setting setting quantised setting": "QLinearMatMul QLinearConv com.microsoft.QGemm",
    }
)

_NOT_TRAINED = dict(BUFFER="a buffer of the PyTorch module", CONSTANT_TENSOR=IN_THE_CODE)

# Names from a `state_dict` outlive the notes, and TorchScript's exporter leaves nothing else.
_STATISTIC_NAME = re.compile(r"\b(running_(mean|var)|moving_(mean|variance))\b")
_WEIGHT_NAME = re.compile(r"(^|\.)(weight|bias|gamma|beta|alpha|logit_scale)$")


def notes_of(model: Any, export: Export) -> Notes:
    graph, is_pytorchs = model.graph, model.producer_name == "pytorch"
    names = [tensor.name for tensor in graph.initializer if isinstance(tensor.name, str)]
    parameters = set(export.parameters)
    constants = {n: _NOT_TRAINED[kind] for n, kind in export.kinds.items() if kind in _NOT_TRAINED}
    for name in export.folded:
        if export.sources_of(name):
            parameters.add(name)
        elif export.targets:
            constants[name] = "the exporter worked it out from no parameter"
    constants |= {n: STATISTIC for n in names if _STATISTIC_NAME.search(n) and n not in parameters}
    read = {name for g in graphs_in(graph) for node in g.node for name in node.input}
    read |= {value.name for g in graphs_in(graph) for value in g.output}
    constants |= dict.fromkeys(set(names) - read - parameters, "nothing reads it")
    if is_pytorchs and names:
        written = (n for node in graph.node if node.op_type == "Constant" for n in node.output)
        constants |= dict.fromkeys(set(written) - parameters, IN_THE_CODE)
    return Notes(
        parameters, {n for n in names if is_pytorchs and _WEIGHT_NAME.search(n)}, constants
    )

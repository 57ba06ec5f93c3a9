"""What an ONNX model tells of its weights: how each op uses its inputs, and PyTorch's notes."""

import re
from typing import Any

from jaxops.graph import uses
from jaxops.graph.weights import IN_THE_CODE, STATISTIC, Notes
from jaxops.onnx.decoding import graphs_in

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
        " InstanceNormalization GroupNormalization com.microsoft.FusedMatMul",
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

_SIGNATURE = "pkg.torch.export.ExportedProgram.graph_signature"
_KIND = "pkg.torch.export.graph_signature.InputSpec.kind"
_FOLDED = "pkg.onnxscript.optimizer.folded_from"
_INPUT = re.compile(r"^(\S+): (PARAMETER|BUFFER|CONSTANT_TENSOR) target='(.*?)'", re.MULTILINE)
_NOT_TRAINED = dict(BUFFER="a buffer of the PyTorch module", CONSTANT_TENSOR=IN_THE_CODE)

# Names from a `state_dict` outlive the notes, and TorchScript's exporter leaves nothing else.
_STATISTIC_NAME = re.compile(r"\b(running_(mean|var)|moving_(mean|variance))\b")
_WEIGHT_NAME = re.compile(r"(^|\.)(weight|bias|gamma|beta|alpha|logit_scale)$")


def notes_of(model: Any) -> Notes:
    graph, is_pytorchs = model.graph, model.producer_name == "pytorch"
    names = [tensor.name for tensor in graph.initializer if isinstance(tensor.name, str)]
    signature = _notes_on(graph).get(_SIGNATURE, "")
    kinds = {name: kind for a, kind, b in _INPUT.findall(signature) for name in (a, b)}
    noted = [*graph.value_info, *graph.input, *graph.output, *graph.initializer]
    notes = {each.name: _notes_on(each) for each in noted if each.metadata_props}
    kinds |= {name: own[_KIND] for name, own in notes.items() if _KIND in own}
    parameters = {name for name, kind in kinds.items() if kind == "PARAMETER"}
    constants = {name: _NOT_TRAINED[kind] for name, kind in kinds.items() if kind in _NOT_TRAINED}
    for name, own in notes.items():
        if _FOLDED in own and name not in kinds:
            if "PARAMETER" in map(kinds.get, re.findall(r"'(.*?)'", own[_FOLDED])):
                parameters.add(name)
            elif signature:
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


def _notes_on(owner: Any) -> dict[str, str]:
    return {entry.key: str(entry.value) for entry in owner.metadata_props}

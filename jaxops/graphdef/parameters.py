"""What a frozen graph tells of its weights: how each op uses its inputs, and what freezing left."""

import re
from collections.abc import Sequence

from jaxops.graph import uses
from jaxops.graph.nodes import Node
from jaxops.graph.weights import IN_THE_CODE, STATISTIC, Notes, stored_floats
from jaxops.graphdef.statistics import moving_statistics

PARTS = uses.parts(
    {
        "moved unread": "Cast Reshape Squeeze ExpandDims Transpose BroadcastTo Tile Slice"
        " StridedSlice SplitV Unpack ReverseV2 Neg Snapshot EnsureShape CheckNumerics Merge"
        " MatrixBandPart SpaceToBatchND BatchToSpaceND",
        "unread moved": "Split Fill",
        "moved setting": "Pad PadV2 MirrorPad ClipByValue ResizeBilinear ResizeBicubic ResizeArea"
        " ResizeNearestNeighbor FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars"
        " FakeQuantWithMinMaxVarsPerChannel QuantizeAndDequantizeV2 QuantizeAndDequantizeV3"
        " QuantizeAndDequantizeV4",
        "unread": "Shape ShapeN Size Rank ZerosLike OnesLike",
        "discrete": "Equal NotEqual Greater GreaterEqual Less LessEqual IsNan IsInf IsFinite ArgMax"
        " ArgMin Where Sign Floor Ceil Round Rint StopGradient Assert Multinomial",
        "layer": "MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3 Einsum Conv2D Conv3D Dilation2D"
        " DepthwiseConv2dNative Conv2DBackpropInput Conv3DBackpropInputV2",
        "added": "Add AddV2 AddN",
        "added layer": "BiasAdd BiasAddV1",
        "layer layer layer statistic": "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
        "layer state state layer": "LSTMBlockCell",
        "discrete layer state state layer": "BlockLSTM",
        "layer state layer": "GRUBlockCell",
        "table discrete": "Gather GatherV2 GatherNd",
        "added subtracted": "Sub",
        "factor": "Mul",
        "factor divisor": "Div RealDiv DivNoNan",
        "joined": "Concat ConcatV2 Pack",
        "discrete joined": "Select SelectV2",
        "other exponent": "Pow",
        "root": "Sqrt Rsqrt",
        "sine": "Sin",
        "cosine": "Cos",
        "softmax": "Softmax",
        "setting": "Range LinSpace OneHot NonMaxSuppressionV2 NonMaxSuppressionV3"
        " NonMaxSuppressionV4 NonMaxSuppressionV5",
        "other setting": "CropAndResize",
        "quantised setting": "Dequantize QuantizeV2",
        "other quantised setting": "QuantizedConv2D QuantizedMatMul",
    }
)

# Freezing turns the reading of a variable into an Identity of the same name.
_READ = re.compile(r"(ReadVariableOp|/read)(_\d+)?$")
_UNNAMED = re.compile(r"(Const|zeros|ones)(_\d+)?")


def notes_of(nodes: Sequence[Node], flow: uses.Flow) -> Notes:
    read = flow.reaching(lambda node: bool(_READ.search(str(node.name))))
    variables = stored_floats(nodes[i] for i in read).keys()
    tables = {nodes[i].name for i, own in flow.uses.items() if uses.Use.TABLE in own}
    ops = {node.name for node in nodes if node.translate}

    def is_in_the_code(name: str) -> bool:
        """An operand is named after its op, as in `sub/y`, and a captured tensor by a number.

        So is a variable that is only looked up, which leaves no sign of having been read.
        """
        scope, _, last = str(name).rpartition("/")
        if last.isdecimal():
            return name not in tables
        return (scope in ops and last != "resource") or bool(_UNNAMED.fullmatch(last))

    # A graph that never had variables holds its weights under such names too.
    others = stored_floats(nodes).keys() - variables if variables else ()
    constants = dict.fromkeys(filter(is_in_the_code, others), IN_THE_CODE)
    return Notes((), variables, constants | dict.fromkeys(moving_statistics(nodes), STATISTIC))

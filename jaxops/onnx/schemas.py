"""What the `onnx` package knows of an op: the dtypes of its results, and how to spell it out."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxops.onnx.decoding import dtype_or_none, onnx_module
from jaxops.onnx.translation import DTYPE_ATTRIBUTES, DTYPES, NEWEST_OPSET

_CODES = {name: code for code, name in DTYPES.items()}


@functools.cache
def schema_of(op_type: str, domain: str, opset: int) -> Any:
    defs = onnx_module("defs")
    try:
        return defs.get_schema(op_type, opset, domain)
    except (defs.SchemaError, TypeError):
        return None


def is_too_new(schema: Any, opset: int) -> bool:
    """Say whether an op of the default domain may have changed since its entry was written."""
    if opset <= NEWEST_OPSET:
        return False
    is_described = schema and opset <= onnx_module("defs").onnx_opset_version()
    return not is_described or schema.since_version > NEWEST_OPSET


def result_dtypes(schema: Any, attributes: Mapping[str, Any], dtypes: Sequence[Any]) -> list[Any]:
    """Give the dtype of each formal result, or `None`. The file has them only for its outputs."""
    if not schema:
        return []
    known = {formal.type_str: d for formal, d in zip(schema.inputs, dtypes, strict=False) if d}
    allowed = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}
    named = [dtype_or_none(attributes[name]) for name in DTYPE_ATTRIBUTES if name in attributes]
    if isinstance(value := attributes.get("value"), np.ndarray):
        named.append(value.dtype)

    def dtype(formal: Any) -> Any:
        if len(types := allowed.get(formal.type_str, [formal.type_str])) == 1:
            name = types[0].removeprefix("tensor(").removesuffix(")").upper()
            return dtype_or_none(getattr(onnx_module().TensorProto, name, None))
        return known.get(formal.type_str) or next(iter(named), None)

    return [dtype(formal) for formal in schema.outputs]


def definition(schema: Any, node: Any, opset: int, dtypes: Sequence[Any]) -> Any:
    """Return the function that spells a node out, or `None` if ONNX has none for it."""
    onnx = onnx_module()
    if not schema:
        return None
    types = [
        onnx.helper.make_tensor_type_proto(_CODES[d.name], None) if d else onnx.TypeProto()
        for d in dtypes
    ]
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {node.domain: opset}
    try:
        onnx.checker.check_node(node, context)  # the rest trusts the attributes
        if versions := [v for v in schema.context_dependent_function_opset_versions if v <= opset]:
            text = schema.get_context_dependent_function_with_opset_version(
                max(versions), node.SerializeToString(), [t.SerializeToString() for t in types]
            )
        elif versions := [v for v in schema.function_opset_versions if v <= opset]:
            text = schema.get_function_with_opset_version(max(versions))
        else:
            return None
    except (onnx.checker.ValidationError, onnx.defs.SchemaError, RuntimeError, ValueError):
        return None
    function = onnx.FunctionProto.FromString(text)
    defaults = (each.default_value for each in schema.attributes.values())
    function.attribute_proto.extend(default for default in defaults if default.type)
    if node.op_type == "Attention":
        _cap_before_masking(function)
        _zero_hidden_keys(function)
    return function if function.node else None


def _cap_before_masking(function: Any) -> None:
    """Older definitions apply `softcap` to the mask too, which lets the hidden keys be seen."""
    makers: Any = {name: node for node in function.node for name in node.output}
    masking, capped = makers.get("QKAttnWeightWithBias"), makers.get("QKAttnWeightSoftcap")
    for node in function.node if masking and capped and capped.op_type == "Mul" else ():
        if node.op_type == "Div" and node.input[0] == masking.output[0]:
            node.input[0] = masking.input[0]
            masking.output[0], capped.output[0] = capped.output[0], masking.output[0]
            masking.input[0] = capped.output[0]


def _zero_hidden_keys(function: Any) -> None:
    """A query that sees no key gives zeros, which older definitions leave as NaN."""
    make = onnx_module("helper").make_node
    for softmax in [node for node in function.node if node.op_type == "Softmax"]:
        weights, softmax.output[0] = softmax.output[0], "AllWeights"
        function.node.extend(
            [
                make("IsInf", softmax.input, ["IsHidden"], detect_positive=0),
                make("Constant", [], ["FloatNoWeight"], value_float=0.0),
                make("CastLike", ["FloatNoWeight", "AllWeights"], ["NoWeight"]),
                make("Where", ["IsHidden", "NoWeight", "AllWeights"], [weights]),
            ]
        )

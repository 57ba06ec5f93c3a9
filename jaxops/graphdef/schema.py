"""The part of TensorFlow's protocol buffers that a frozen graph uses, so that none is installed."""

import functools
from typing import Any

from jaxops.graph.files import optional

# Each dtype's number and name; and, where JAX has it, its name there and the field that holds it.
DATA_TYPES = {
    0: ("INVALID",), 1: ("FLOAT", "float32", "float_val"), 2: ("DOUBLE", "float64", "double_val"),
    3: ("INT32", "int32", "int_val"), 4: ("UINT8", "uint8", "int_val"),
    5: ("INT16", "int16", "int_val"), 6: ("INT8", "int8", "int_val"), 7: ("STRING",),
    8: ("COMPLEX64", "complex64", "scomplex_val"), 9: ("INT64", "int64", "int64_val"),
    10: ("BOOL", "bool", "bool_val"), 11: ("QINT8",), 12: ("QUINT8",), 13: ("QINT32",),
    14: ("BFLOAT16", "bfloat16", "half_val"), 15: ("QINT16",), 16: ("QUINT16",),
    17: ("UINT16", "uint16", "int_val"), 18: ("COMPLEX128", "complex128", "dcomplex_val"),
    19: ("HALF", "float16", "half_val"), 20: ("RESOURCE",), 21: ("VARIANT",),
    22: ("UINT32", "uint32", "uint32_val"), 23: ("UINT64", "uint64", "uint64_val"),
}  # fmt: skip

# A field is `number name type`. A star marks a repeated one. Nothing in `Unread` is looked at.
_MESSAGES = dict(
    GraphDef="1 node *NodeDef, 2 library Library, 3 version int32, 4 versions Versions,"
    " 5 debug_info Unread",
    NodeDef="1 name string, 2 op string, 3 input *string, 4 device string, 5 attr *Attr,"
    " 6 experimental_debug_info Unread, 7 experimental_type Unread",
    Attr="1 key string, 2 value AttrValue",
    AttrValue="1 list List, 2 s bytes, 3 i int64, 4 f float, 5 b bool, 6 type DataType,"
    " 7 shape Shape, 8 tensor Tensor, 9 placeholder string, 10 func Function",
    List="2 s *bytes, 3 i *int64, 4 f *float, 5 b *bool, 6 type *DataType, 7 shape *Shape,"
    " 8 tensor *Tensor, 9 func *Function",
    Shape="2 dim *Dim, 3 unknown_rank bool",
    Dim="1 size int64, 2 name string",
    Tensor="1 dtype DataType, 2 tensor_shape Shape, 3 version_number int32, 4 tensor_content bytes,"
    " 5 float_val *float, 6 double_val *double, 7 int_val *int32, 8 string_val *bytes,"
    " 9 scomplex_val *float, 10 int64_val *int64, 11 bool_val *bool, 12 dcomplex_val *double,"
    " 13 half_val *int32, 14 resource_handle_val *Unread, 15 variant_val *Unread,"
    " 16 uint32_val *uint32, 17 uint64_val *uint64",
    Function="1 name string, 2 attr *Attr",
    Library="1 function *FunctionDef, 2 gradient *Gradient, 3 registered_gradients *Registered",
    Gradient="1 function_name string, 2 gradient_func string",
    Registered="1 gradient_func string, 2 registered_op_type string",
    FunctionDef="1 signature Signature, 3 node_def *NodeDef, 4 ret *Result, 5 attr *Attr,"
    " 6 control_ret *Result, 7 arg_attr *ArgumentAttrs, 8 resource_arg_unique_id *Number",
    Signature="1 name string, 2 input_arg *Argument, 3 output_arg *Argument, 4 attr *Unread,"
    " 5 summary string, 6 description string, 17 is_stateful bool, 20 control_output *string,"
    " 21 is_distributed_communication bool",
    Argument="1 name string, 2 description string, 3 type DataType, 4 type_attr string,"
    " 5 number_attr string, 6 type_list_attr string, 7 handle_data *Handle, 16 is_ref bool,"
    " 17 experimental_full_type Unread",
    Handle="1 dtype DataType, 2 shape Shape",
    Result="1 key string, 2 value string",
    Number="1 key uint32, 2 value uint32",
    ArgumentAttrs="1 key uint32, 2 value Attrs",
    Attrs="1 attr *Attr",
    Versions="1 producer int32, 2 min_consumer int32, 3 bad_consumers *int32",
    Unread="",
)


@functools.cache
def graph_def() -> Any:
    """Return the message class of a GraphDef."""
    descriptors, pools, factory = (
        optional(f"google.protobuf.{module}", "graphdef")
        for module in ("descriptor_pb2", "descriptor_pool", "message_factory")
    )
    file = descriptors.FileDescriptorProto(name="graphdef.proto", syntax="proto3")
    data_type, field = file.enum_type.add(name="DataType"), descriptors.FieldDescriptorProto
    for number, (name, *_) in DATA_TYPES.items():
        data_type.value.add(name=f"DT_{name}", number=number)
        data_type.value.add(name=f"DT_{name}_REF", number=number + 100)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for slot, label, kind in map(str.split, filter(None, fields.split(","))):
            added = message.field.add(name=label, number=int(slot))
            added.label = field.LABEL_REPEATED if kind[0] == "*" else field.LABEL_OPTIONAL
            if (kind := kind.lstrip("*")).islower():
                added.type = getattr(field, f"TYPE_{kind.upper()}")
            else:
                added.type = field.TYPE_ENUM if kind == "DataType" else field.TYPE_MESSAGE
                added.type_name = f".{kind}"
        if name == "AttrValue":
            message.oneof_decl.add(name="value")
            for added in message.field:
                added.oneof_index = 0
    pool = pools.DescriptorPool()
    pool.Add(file)
    return factory.GetMessageClass(pool.FindMessageTypeByName("GraphDef"))

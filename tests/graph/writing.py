"""Making model files for the tests."""

import flatbuffers
import numpy as np
from google.protobuf import text_format

from jaxops.graphdef.schema import graph_def


def node(name, op, *inputs, **attributes):
    """Return a node of a text GraphDef. An attribute's value is given as its text."""
    fields = [f'name: "{name}" op: "{op}"', *(f'input: "{each}"' for each in inputs)]
    fields += [f'attr {{ key: "{key}" value {{ {text} }} }}' for key, text in attributes.items()]
    return f"node {{ {' '.join(fields)} }}\n"


def dims(shape):
    return " ".join(f"dim {{ size: {n} }}" for n in shape)


def const(name, values, dtype="FLOAT", shape=None):
    field = dict(INT32="int").get(dtype, dtype.lower())
    listed = " ".join(f"{field}_val: {value}" for value in np.ravel(values).tolist())
    shape = dims(np.shape(values) if shape is None else shape)
    tensor = f"tensor {{ dtype: DT_{dtype} tensor_shape {{ {shape} }} {listed} }}"
    return node(name, "Const", value=tensor, dtype=f"type: DT_{dtype}")


def placeholder(name, *shape, dtype="FLOAT"):
    return node(name, "Placeholder", dtype=f"type: DT_{dtype}", shape=f"shape {{ {dims(shape)} }}")


def as_binary(text):
    return text_format.Parse(text, graph_def()()).SerializeToString()


def samediff_chain(ops):
    """Return a SameDiff file that feeds `v0` through ops, each a name and the number it reads."""
    builder = flatbuffers.Builder()

    def table(numbers, offsets):
        builder.StartObject(17)
        for slot, (kind, value) in numbers.items():
            getattr(builder, f"Prepend{kind}Slot")(slot, value, 0)
        for slot, offset in offsets.items():
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        return builder.EndObject()

    def vector(offsets):
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    def pair(i):
        return table({0: ("Int32", i + 1)}, {})

    names = [builder.CreateString(f"v{i}") for i in range(len(ops) + 1)]
    variables = [
        table({2: ("Int8", 5), 6: ("Int8", 2 if i else 3)}, {0: pair(i), 1: name})
        for i, name in enumerate(names)
    ]
    nodes = [
        table(
            {}, {1: name, 6: vector([pair(read)]), 15: vector([name]), 16: builder.CreateString(op)}
        )
        for name, (op, read) in zip(names[1:], ops, strict=True)
    ]
    builder.Finish(table({}, {1: vector(variables), 2: vector(nodes)}))
    return bytes(builder.Output())

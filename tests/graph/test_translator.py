import jax
import pytest

import jaxops as jo
from jaxops.core import registry
from jaxops.graphdef import translation
from jaxops.nd4j import convention
from jaxops.onnx.translation import translator as onnx
from tests.graph.writing import const, node, placeholder


def result(load, op, *inputs):
    graph = load(const("x", 3), node("y", op, *inputs or "x"))
    return graph.function("y")({}, {})["y"]


def test_a_users_op_runs_under_its_foreign_names(load):
    @jo.op(nd4j="triple", tensorflow="Triple")
    def triple(x):
        return 3 * x

    assert result(load, "Triple") == jo.nd4j.call("triple", [3]) == 9
    with pytest.raises(TypeError, match="takes only inputs"):
        jo.nd4j.call("triple", [3], [1])


def test_a_users_op_and_then_their_translation_override_the_librarys(load):
    assert result(load, "Neg") == jo.nd4j.call("neg", [3]) == -3
    mine = jo.op(nd4j=("neg", "add"), tensorflow="Neg")(lambda x: 10 * x)
    assert jo.get_op("neg") is mine
    assert result(load, "Neg") == jo.nd4j.call("neg", [3]) == 30
    assert jo.nd4j.call("add_scalar", [3], targs=[1]) == 4  # the library's entries keep their own

    jo.graphdef.translates("Neg")(lambda x: x + 1)
    jo.nd4j.translates("neg")(lambda call: call.inputs[0] + 1)
    assert result(load, "Neg") == jo.nd4j.call("neg", [3]) == 4


def test_a_name_on_one_of_the_librarys_ops_is_only_a_label(load, monkeypatch):
    monkeypatch.setitem(registry.library.named["tensorflow"], "Labelled", jo.negative)
    with pytest.raises(jo.UnsupportedOpError, match="the op Labelled"):
        result(load, "Labelled")


@pytest.mark.parametrize("translator", [convention.translator, translation.translator, onnx])
def test_every_label_has_an_entry(translator):
    assert (
        registry.library.named[translator.framework].keys() - translator.library.keys()
        <= translator.refused.keys()
    )


@pytest.mark.parametrize("overflows", [False, True])
def test_an_op_says_whether_its_64_bit_node_may_run_in_32(load, overflows):
    jo.op(overflows=overflows, tensorflow="Mine")(lambda x: x * 0 + x.dtype.itemsize)
    nodes = placeholder("x", dtype="INT64"), node("y", "Mine", "x", T="type: DT_INT64")
    assert jax.jit(load(*nodes).function("y"))({}, {"x": 3})["y"] == (8 if overflows else 4)

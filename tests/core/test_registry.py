import pytest

import jaxops as jo


@pytest.mark.parametrize(
    ("op", "nd4j", "tensorflow"),
    [
        (jo.invert_permutation, ["invert_permutation"], ["InvertPermutation"]),
        (jo.reverse, ["reverse", "reverse_v2"], ["Reverse", "ReverseV2"]),
        (jo.rollaxis, ["rollaxis"], []),
        (jo.linspace, ["linspace_random", "lin_space"], ["LinSpace"]),
        (jo.size_at, ["size_at"], []),
    ],
)
def test_names_of_the_core_ops(op, nd4j, tensorflow):
    assert getattr(jo, op.name) is op
    for framework, names in dict(nd4j=nd4j, tensorflow=tensorflow, onnx=[]).items():
        assert all(jo.get_op(name, framework) is op for name in names)
        if names:
            assert op.name_in(framework) == names[0]
        else:
            with pytest.raises(jo.NoOpNameFoundError, match=f"{op.name} has no {framework} name"):
                op.name_in(framework)


def test_near_names_are_suggested():
    with pytest.raises(jo.NoOpNameFoundError, match="did you mean 'rollaxis'"):
        jo.get_op("RollAxes")


def test_an_unknown_framework_is_refused():
    with pytest.raises(ValueError, match="one of nd4j, tensorflow, onnx, got 'torch'"):
        jo.get_op("reverse", "torch")


def test_a_name_serves_one_op():
    @jo.op(nd4j="mine")
    def first(x):
        return x

    with pytest.raises(ValueError, match="'mine' already belongs to first"):
        jo.op(nd4j="mine")(lambda x: x)
    with pytest.raises(ValueError, match="'reverse' already belongs to reverse"):
        jo.op(family="shape", nd4j="reverse")(lambda x: x)


def test_a_users_op_is_listed_once_it_has_a_foreign_name_and_may_be_redefined():
    assert jo.op(lambda x: x) not in jo.list_ops()
    for _ in range(2):

        @jo.op(onnx="Mine")
        def mine(x):
            return x

    assert jo.get_op("Mine", "onnx") is mine
    assert [op.name for op in jo.list_ops()].count("mine") == 1

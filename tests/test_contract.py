"""What every op promises, checked on the cases in tests/cases."""

import inspect
import pickle
import re

import jax
import numpy as np
import pytest

import jaxops as jo
from tests.case import BadValue, normal
from tests.cases import CASES, FIRST_CASES, REFUSALS
from tests.helpers import raises_when_run
from tests.sampling import sampled
from tests.sweep.comparing import (
    LAYERS,
    as_one_sum,
    assert_rounded,
    float_results,
    in_float64,
    is_float,
    with_derivatives,
)

OPS = jo.list_ops()
CORE = jo.invert_permutation, jo.reverse, jo.rollaxis, jo.linspace, jo.size_at
BAD_VALUES = [refusal for refusal in REFUSALS if isinstance(refusal, BadValue)]


def each(name, calls):
    return pytest.mark.parametrize(name, calls, ids=lambda call: call.op.name)


def test_every_op_has_a_case():
    assert {op.name for op in OPS} - {case.op.name for case in CASES} == set()


@pytest.mark.parametrize("case", sampled(CASES, 0, CORE))
def test_op_keeps_the_contract(case):
    order = min(case.derivatives, 1)
    jo.testing.check_op(case.op, case.args, case.kwargs, reference=case.reference, order=order)


@pytest.mark.parametrize(
    "case", sampled([case for case in CASES if case.derivatives == 2], in_ci=6)
)
def test_op_keeps_the_contract_to_second_order(case):
    jo.testing.check_op(case.op, case.args, case.kwargs, reference=case.reference)


@pytest.mark.parametrize("case", sampled([case for case in CASES if case.derivatives], 0, in_ci=16))
def test_both_modes_with_64_bit_types_off(case):
    function, arrays = case.split()
    floats = [x for x in jax.tree.leaves(arrays) if is_float(x)]
    cotangents, tangents = (
        [normal(*x.shape, dtype=x.dtype, seed=2) for x in each]
        for each in (float_results(function, arrays), floats)
    )
    everything, given = jax.jit(with_derivatives(function)), (arrays, cotangents, tangents)
    assert not jax.enable_x64.value
    exact, doubt = in_float64(everything, given, np.random.default_rng(0))
    assert_rounded(
        everything(*given), exact, as_one_sum(exact, doubt) if case.op in LAYERS else doubt
    )


@each("case", FIRST_CASES)
def test_op_is_a_custom_vjp(case):
    function, arrays = case.split()
    assert "custom_vjp_call" in str(jax.make_jaxpr(function)(arrays))


@each("refusal", REFUSALS)
def test_bad_input_raises_and_names_the_op(refusal):
    with pytest.raises(refusal.error, match=f"^{refusal.op.name}: .*{refusal.pattern}"):
        refusal.op(*refusal.args, **refusal.kwargs)


@each("refusal", [refusal for refusal in REFUSALS if refusal not in BAD_VALUES])
def test_bad_types_raise_under_jit_too(refusal):
    function, arrays = refusal.split()
    with pytest.raises(refusal.error, match=refusal.pattern):
        jax.jit(function)(arrays)


@pytest.mark.parametrize("bad", sampled(BAD_VALUES, 0, CORE))
def test_bad_traced_values_mark_floats_and_otherwise_raise(bad):
    function, arrays = bad.split()
    with jo.unchecked():
        marking = jax.jit(function).lower(arrays)
    assert "callback" not in marking.as_text()
    results = [*map(np.asarray, jax.tree.leaves(marking.compile()(arrays)))]
    for y in results:
        if y.dtype != bool:
            assert (np.isnan(y) if y.dtype.kind == "f" else y == np.iinfo(y.dtype).min).any()

    with pytest.raises(ValueError) as concrete:
        function(arrays)
    message = rf"{re.escape(str(concrete.value))} \(called at .*case\.py:\d+\)"
    if all(map(is_float, results)):
        assert "callback" not in jax.jit(function).lower(arrays).as_text()
    else:
        with raises_when_run(message):
            jax.block_until_ready(jax.jit(function)(arrays))
    with pytest.raises(ValueError, match=f"^{message}$"), jo.checked():
        jax.jit(function)(arrays)


@pytest.mark.parametrize("op", OPS, ids=lambda op: op.name)
def test_op_is_an_ordinary_function(op):
    assert pickle.loads(pickle.dumps(op)) is op
    assert inspect.isroutine(op)
    assert ">>>" in inspect.getdoc(op)
    typed = inspect.signature(op.__wrapped__)  # `help` leaves the types out
    assert [*typed.parameters] == [*inspect.signature(op).parameters]
    assert all(p.annotation is not p.empty for p in typed.parameters.values())


@pytest.mark.parametrize("case", sampled(FIRST_CASES, 16, CORE))
def test_example_inputs_are_valid(case):
    function, arrays = case.split()
    main = next(iter(jax.tree.leaves([arrays.get(name) for name in case.op.arrays])), np.ones(1))
    examples = case.op.example_inputs(main.shape, main.dtype)
    for first in jax.tree.leaves(examples)[:1]:
        assert (first.shape, first.dtype) == (main.shape, main.dtype)
    out = function(dict(zip(case.op.arrays, examples, strict=False)))
    assert all(np.isfinite(y).all() for y in jax.tree.leaves(out))

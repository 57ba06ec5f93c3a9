"""ONNX's own test of each op: every case is either right or refused."""

import re
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops as jo
from tests.onnx.building import assert_agree, is_float, loaded, onnx
from tests.sampling import rotating

PARTS = 24
pytestmark = [pytest.mark.conformance, pytest.mark.thorough]

# ONNX's own evaluator fails these too: spelled out, the op rounds its result to 0.
_LEFT_OUT = re.compile(r"logsoftmax_small_log_probability_.*_expanded(_ver18)?$")
# What these expect changed between onnx 1.20 and 1.24, and jaxops gives the later answer.
_CORRECTED = re.compile(
    r"l2normalization_axis_0|resize_downsample_scales_.*_align_corners|qlinearmatmul_.D_int8"
    r"|maxunpool_export_with_output_shape|attention_.d_with_.*qk_matmul_softcap$"
)
# These expect NumPy's own rounding errors, which onnxruntime does not repeat either.
_ROUNDED = re.compile(r"test_(dft(_axis|_inverse)?|attention_4d_causal_fp16)(_opset19|_expanded)?")


def _as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def _is_plain(x):
    """No sequences, strings, floats of 8 bits or fewer, or integers of fewer."""
    is_tensor = isinstance(x, np.ndarray | np.generic)
    return is_tensor and (x.dtype.name.startswith(("bool", "complex")) or x.dtype.name in _NUMBERS)


_NUMBERS = {"float16", "bfloat16", "float32", "float64"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # of the overflows that the cases are built to have
        from onnx.backend.test.loader import load_model_tests

        return [case for case in map(_read, load_model_tests(kind="node")) if _is_in_scope(*case)]


def _read(case):
    if case.model:
        model, (inputs, outputs) = case.model, case.data_sets[0]
    else:  # an older onnx keeps its cases in files
        model = onnx.load(f"{case.model_dir}/model.onnx")
        inputs, outputs = (
            [
                _stored(f"{case.model_dir}/test_data_set_0/{kind}_{i}.pb", v)
                for i, v in enumerate(of)
            ]
            for kind, of in (("input", model.graph.input), ("output", model.graph.output))
        )
    return case, model, [*map(_as_array, inputs)], [*map(_as_array, outputs)]


def _stored(path, declared):
    return onnx.load_tensor(path) if declared.type.HasField("tensor_type") else None


def _is_in_scope(case, model, inputs, outputs):
    if onnx.defs.onnx_opset_version() < 29 and _CORRECTED.search(case.name):
        return False
    declared = [*model.graph.input, *model.graph.output]
    are_tensors = all(value.type.HasField("tensor_type") for value in declared)
    return (
        are_tensors and all(map(_is_plain, [*inputs, *outputs])) and not _LEFT_OUT.search(case.name)
    )


def check(case, model, inputs, outputs, folder, is_jitted):
    feeds = {value.name: np.asarray(x) for value, x in zip(model.graph.input, inputs, strict=True)}
    run = loaded(model, folder, feeds)
    if is_jitted:  # `jit` itself would round a float64 argument
        results = jax.jit(run)({n: x for n, x in feeds.items() if is_float(x) and x.itemsize < 8})
    else:
        results = run({})
    # ONNX's runner allows the same two steps of bfloat16.
    is_coarse = any(y.dtype == jnp.bfloat16 for y in outputs)
    one_step = _ROUNDED.fullmatch(case.name) and float(np.spacing(abs(outputs[0]).max()))
    assert_agree(results, outputs, max(case.rtol, 2**-6 * is_coarse), one_step or case.atol)


@rotating(8)
@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.parametrize(("is_jitted", "floor"), [(False, 0.92), (True, 0.8)], ids=["eager", "jit"])
def test_each_case_is_right_or_refused(cases, tmp_path, is_jitted, floor, part):
    """Eagerly with 64-bit types on, or under `jit` with them off."""
    chosen, refused, faults = cases[part::PARTS], [], []
    jax.clear_caches()
    for case, *rest in chosen:
        try:
            with jax.enable_x64(not is_jitted):
                check(case, *rest, tmp_path, is_jitted)
        except jo.UnsupportedOpError:
            refused.append(case.name)
        except Exception as error:
            if is_jitted and "does not fit int32; set jax_enable_x64" in str(error):
                refused.append(case.name)
            else:
                faults.append(f"{case.name}: {error!r:.400}")
    right = len(chosen) - len(refused) - len(faults)
    print(f"{right} right, {len(refused)} refused and {len(faults)} wrong, of {len(chosen)}")
    assert not faults, "\n".join(faults)
    assert right >= floor * len(chosen) > 0, refused

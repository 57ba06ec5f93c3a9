"""Real SameDiff models and TensorFlow graphs, beside what ND4J and TensorFlow recorded for them."""

import io
import json
import os
import zipfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops as jo
from jaxops.nd4j.convention import translator
from tests.helpers import assert_same
from tests.sampling import rotating

pytestmark = [
    pytest.mark.conformance,
    pytest.mark.skipif(
        "JAXOPS_CONFORMANCE_DATA" not in os.environ, reason="JAXOPS_CONFORMANCE_DATA is not set"
    ),
]

DATA = Path(os.environ.get("JAXOPS_CONFORMANCE_DATA", ""))
MODELS = "MLPMoonSD MLPMnistSD LenetMnistSD Cnn3dSynthetic RnnCsvSequenceClassification1"
SMALL = (
    "assert_type_rank2_int64 avg_pooling3d channels_last_b1_k2_s1_d1_SAME_crelu identity_n_2"
    " non2d_0A non2d_1 pad_1D reduce_all_rank2_d0_keep scatter_nd_update assertsomething"
    " scalar_float32 simpleif_0_alt simplewhile_1 simplewhile_nested while_iter3"
    " tensor_array_close_sz1_float32_nodynamic_noname_noshape"
    " tensor_array_split_sz1_float32_nodynamic_noname_noshape"
    " tensor_array_stack_sz3-1_int32_dynamic_name_shape"
    " tensor_array_unstack_sz1_int64_nodynamic_noname_shape2-3"
)
TOLERANCES = dict(
    float64=(1e-6, 1e-7), float32=(1e-4, 1e-5), float16=(1e-2, 1e-3), bfloat16=(2e-2, 1e-2)
)
PARTS = 64
PASSING = Path(__file__).with_name("passing_graphs.txt")  # "eager" marks one that `jit` refuses


def arrays(folder, references):
    pairs = {name: reference.split(":") for name, reference in references.items()}
    return {name: np.load(folder / file)[key] for name, (file, key) in pairs.items()}


@pytest.mark.parametrize("name", [*MODELS.split(), *SMALL.split()])
def test_samediff_predictions_and_gradients(name):
    folder = DATA / "samediff" / name
    graph = jo.load_samediff(folder / "model.fb")
    for check in json.loads((folder / "case.json").read_text())["checks"]:
        feeds, expected = (arrays(folder, check[part]) for part in ("feeds", "expected"))
        if check["kind"] == "forward":
            with jax.enable_x64("int64" in name):
                f = graph.function(expected)
                # Integer feeds decide a shape here, so they are closed over.
                fixed = {k: v for k, v in feeds.items() if v.dtype.kind == "i"}
                actual = jax.jit(lambda p, x, f=f, fixed=fixed: f(p, x | fixed))(
                    graph.params, feeds
                )
            for key, y in expected.items():
                np.testing.assert_allclose(
                    actual[key], y, check["rtol"], check["atol"], strict=True
                )
        elif check["kind"] == "gradient":
            f = graph.function([loss := check["loss"]])
            actual = jax.jit(jax.grad(lambda p, x, f=f, loss=loss: f(p, x)[loss]))(
                graph.params, feeds
            )
            for key, y in expected.items():
                assert abs(actual[key] - y).max() <= check["tol"] * abs(y).max(), key


def test_a_file_too_old_to_tell_its_branches_apart_is_refused():
    names = {path.parent.name for path in DATA.glob("samediff/*/model.fb")}
    assert names - set(f"{MODELS} {SMALL}".split()) == {"cond_true"}
    with pytest.raises(jo.UnsupportedOpError, match="not the sides of one switch"):
        jo.load_samediff(DATA / "samediff/cond_true/model.fb").function("cond/Merge")


def test_every_name_in_nd4js_catalogue_runs_or_says_why_not():
    listed = json.loads((DATA.parent / "nd4j/catalogue.json").read_text())["ops"]
    wanted = {op["name"] for op in listed if op["status"] in ("covered", "missing")}
    assert (
        wanted - translator.library.keys() - translator.wiring.keys() == translator.refused.keys()
    )
    assert len(translator.refused) <= 10


def test_array_files_of_four_generations():
    folder = DATA / "samediff/nd4j_arrays"
    files = json.loads((folder / "case.json").read_text())["files"]
    for name, y in arrays(
        folder, {name: about["expected"] for name, about in files.items()}
    ).items():
        assert_same(jo.read_nd4j_array(next(folder.rglob(name))), y)


def run_case(archive, case, path, traced):
    """Return whether the graph is right, or else refused. Anything else raises."""
    path.write_bytes(archive.read(f"cases/{case['name']}/graph.pb"))
    stored = np.load(io.BytesIO(archive.read(f"cases/{case['name']}/case.npz")))
    feeds = {name: stored[f"feed_{i}"] for i, name in enumerate(case["feeds"])}
    try:
        graph = jo.load_graphdef(path)
        if traced and graph.constants:
            graph = jo.load_graphdef(path, trainable=graph.constants)
        f = graph.function(case["outputs"])
        fixed = {name: x for name, x in feeds.items() if x.dtype.kind != "f"}
        run = jax.jit(lambda params, feeds: f(params, feeds | fixed)) if traced else f
        results = run(graph.params, feeds)
    except jo.UnsupportedOpError:
        return False
    for i, (name, dtype) in enumerate(zip(case["outputs"], case["output_dtypes"], strict=True)):
        actual, expected = results[name], stored[f"output_{i}"]
        assert (actual.shape, actual.dtype) == (expected.shape, jnp.dtype(dtype))
        if dtype in TOLERANCES:
            np.testing.assert_allclose(np.float64(actual), np.float64(expected), *TOLERANCES[dtype])
        else:
            np.testing.assert_array_equal(actual, expected)
    return True


@rotating(8)
@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.parametrize("traced", [False, True], ids=["as they are", "float constants traced"])
def test_tensorflow_graphs_are_right_or_refused(traced, part, tmp_path, x64):
    right, wrong = set(), {}
    with zipfile.ZipFile(DATA / "graphdef_cases.zip") as archive:
        cases = json.loads(archive.read("index.json"))[part::PARTS]
        for case in cases:
            try:
                if run_case(archive, case, tmp_path / "graph.pb", traced):
                    right.add(case["name"])
            except Exception as error:
                wrong[case["name"]] = " ".join(repr(error).split())[:300]
    jax.clear_caches()  # thousands of live executables exhaust the memory map
    print(f"{len(right)} of {len(cases)} right, {len(wrong)} wrong, the rest refused")
    assert not wrong, "\n".join(f"{name}: {why}" for name, why in wrong.items())
    lines = map(str.split, PASSING.read_text().splitlines())
    pinned = {name for name, *notes in lines if not (traced and notes)}
    pinned &= {case["name"] for case in cases}
    assert not pinned - right, f"now refused: {sorted(pinned - right)}"
    assert not right - pinned, f"add to {PASSING.name}: {sorted(right - pinned)}"

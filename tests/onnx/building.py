"""Models of one node, and running a model in jaxops and in onnxruntime."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops as jo
from tests.sampling import is_sampled, thorough

onnx = pytest.importorskip("onnx")


@dataclasses.dataclass
class Known:
    """A float input that `jit` closes over, as it does the integers."""

    value: object


@dataclasses.dataclass
class Traced:
    """An integer or boolean input that `jit` traces, as it does the floats."""

    value: object


def _as_array(value):
    value = value.value if isinstance(value, Known | Traced) else value
    array = np.asarray(value)
    is_python = not isinstance(value, np.ndarray | np.generic)
    return array.astype(np.float32) if is_python and array.dtype == np.float64 else array


def is_float(x):
    return jnp.issubdtype(x.dtype, jnp.floating)


class Node:
    """An op at an opset, with its inputs. Python's numbers are float32 or int64."""

    def __init__(self, op, opset, /, *inputs, results=1, **attributes):
        self.op, self.opset, self.attributes = op, opset, attributes
        self.inputs = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
        self.outputs = [f"y{i}" for i in range(results)]
        given = {name: x for name, x in zip(self.inputs, inputs, strict=True) if name}
        self.feeds = {name: _as_array(x) for name, x in given.items()}
        self.traced = [
            name
            for name, x in given.items()
            if isinstance(x, Traced) or (is_float(self.feeds[name]) and not isinstance(x, Known))
        ]

    def __repr__(self):
        return f"{self.op}-{self.opset}"

    def model(self):
        if self.opset > onnx.defs.onnx_opset_version():
            pytest.skip(f"this onnx lacks opset {self.opset}")
        helper = onnx.helper
        domain, _, op = self.op.rpartition(".")
        graph = helper.make_graph(
            [helper.make_node(op, self.inputs, self.outputs, domain=domain, **self.attributes)],
            repr(self),
            [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
                )
                for name, x in self.feeds.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in self.outputs],
        )
        opsets = [helper.make_opsetid(name, v) for name, v in {"": 18, domain: self.opset}.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def function(self, folder):
        return loaded(self.model(), folder, self.feeds)

    def under_jit(self, folder, key=None):
        traced = {name: self.feeds[name] for name in self.traced}
        return jax.jit(self.function(folder))(traced, key)

    def in_onnxruntime(self, **other_feeds):
        model = self.model()
        if "." not in self.op and not _runtime_has(self.opset):
            pytest.skip(f"this onnxruntime lacks opset {self.opset}")
        return _session(model).run(None, self.feeds | other_feeds)


def loaded(model, folder, feeds):
    """Return a function from any feeds that are to replace these to the list of outputs."""
    (path := folder / "model.onnx").write_bytes(model.SerializeToString())
    graph, names = jo.load_onnx(path), [output.name for output in model.graph.output]
    function = graph.function(names)

    def run(other_feeds, key=None):
        results = function(graph.params, feeds | other_feeds, key)
        return [results[name] for name in names]

    return run


def _session(model):
    runtime = pytest.importorskip("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


@functools.cache
def _runtime_has(opset):
    try:
        _session(Node("Abs", opset, 1.0).model())
    except Exception as error:  # its errors share no narrower class
        if "opset" not in str(error).lower():
            raise
        return False
    return True


def assert_slope_is_onnxruntimes(node, folder):
    """Compare the gradient of the first result with a finite difference, along a random line."""
    rng, step, run = np.random.default_rng(0), 2e-3, node.function(folder)
    floats = {name: value for name, value in node.feeds.items() if name in node.traced}
    floats = {name: value for name, value in floats.items() if is_float(value)}
    way = {name: np.float32(rng.standard_normal(value.shape)) for name, value in floats.items()}
    after, before = (
        node.in_onnxruntime(**{name: floats[name] + h * way[name] for name in floats})[0]
        for h in (step, -step)
    )
    weights = np.float32(rng.standard_normal(after.shape))
    gradients = jax.jit(jax.grad(lambda floats: jnp.vdot(run(floats)[0], weights)))(floats)
    slope = sum(np.vdot(gradients[name], way[name]) for name in floats)
    assert slope == pytest.approx(np.vdot(after - before, weights) / (2 * step), rel=5e-3)


def numbered(nodes, one_in):
    """Number the nodes of each op, so that adding one renames and resamples few others."""
    for i, node in enumerate(nodes):
        name = f"{node}-{sum(repr(other) == repr(node) for other in nodes[:i])}"
        yield thorough(node, id=name, unless=one_in and is_sampled(name, one_in))


def assert_agree(results, expected, rtol, atol):
    """Shapes and dtypes must be the same, as far as JAX has 64-bit types."""
    for y, wanted in zip(results, expected, strict=True):
        assert (y.shape, y.dtype) == (wanted.shape, jax.dtypes.canonicalize_dtype(wanted.dtype))
        if is_float(wanted):
            np.testing.assert_allclose(np.float64(y), np.float64(wanted), rtol, atol)
        else:
            np.testing.assert_array_equal(y, wanted)

"""ONNX specifies no stream, so what is drawn is held to its distribution."""

import jax
import numpy as np
import pytest

import jaxops as jo
from tests.onnx.building import Node, onnx
from tests.sampling import thorough

N, TYPES = 20_000, onnx.TensorProto
ONES = np.ones(N, np.float32)
_LOGITS = np.log(np.float32([[1, 3]]))

# With the dtype, the mean and the standard deviation of what each draws.
DRAWS = [
    (Node("RandomNormal", 13, shape=[N], mean=2.0, scale=3.0, seed=1.0), np.float32, 2, 3),
    (Node("RandomNormalLike", 13, ONES, dtype=TYPES.FLOAT16), np.float16, 0, 1),
    (Node("RandomUniform", 13, shape=[N], low=-1.0, high=5.0), np.float32, 2, 3**0.5),
    (Node("RandomUniformLike", 13, np.float16(ONES)), np.float16, 0.5, 12**-0.5),
    (Node("Bernoulli", 15, ONES * 0.2), np.float32, 0.2, 0.4),
    (Node("Bernoulli", 15, ONES * 0.8, dtype=TYPES.BOOL), np.bool_, 0.8, 0.4),
    (Node("Multinomial", 13, _LOGITS, sample_size=N), np.int32, 0.75, 3**0.5 / 4),
    (Node("Dropout", 13, ONES, 0.2, True), np.float32, 1, 0.5),
]


@pytest.mark.parametrize(
    ("node", "dtype", "mean", "deviation"),
    [thorough(*row, id=row[0].op, unless=row[0].op == "RandomUniform") for row in DRAWS],
)
def test_the_distribution_and_the_dtype(node, dtype, mean, deviation, tmp_path):
    run, traced = jax.jit(node.function(tmp_path)), {n: node.feeds[n] for n in node.traced}
    (y,), (other,) = (run(traced, jax.random.key(seed)) for seed in (0, 1))
    assert (y.dtype, y.shape) == (dtype, (1, N) if node.op == "Multinomial" else (N,))
    assert np.float64(y).mean() == pytest.approx(mean, abs=4 * deviation / N**0.5)
    assert np.float64(y).std() == pytest.approx(deviation, rel=0.03)
    assert (y != other).any()


@pytest.mark.parametrize("node", [row[0] for row in DRAWS], ids=repr)
def test_a_draw_asks_for_a_key(node, tmp_path):
    with pytest.raises(jo.UnsupportedOpError, match="key"):
        node.function(tmp_path)({})


def test_dropouts_mask_is_of_what_it_kept(tmp_path):
    node = Node("Dropout", 13, ONES[:64], 0.5, True, results=2)
    y, mask = node.under_jit(tmp_path, jax.random.key(0))
    assert 0 < mask.sum() < 64
    np.testing.assert_array_equal(y, 2 * mask)

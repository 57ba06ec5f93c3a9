"""TensorFlow, as a traced function. A forward op alone runs eagerly, which has less overhead."""

import os
from typing import Any

import numpy as np
import tensorflow as tf

tf.config.threading.set_intra_op_parallelism_threads(os.cpu_count())

_WORK = dict(
    invert=tf.math.invert_permutation,
    reverse=lambda x: tf.reverse(x, [2]),
    rollaxis=lambda x: tf.transpose(x, [2, 0, 1]),
    linspace=lambda start, stop: tf.raw_ops.LinSpace(start=start, stop=stop, num=1_000_000),
    size_at=lambda x: x.shape[0],
    max_pool_2=lambda x: tf.nn.max_pool2d(x, 2, 2, "VALID"),
    max_pool_3=lambda x: tf.nn.max_pool2d(x, 3, 2, "VALID"),
    avg_pool=lambda x: tf.nn.avg_pool2d(x, 3, 2, "VALID"),
    depthwise=lambda x, kernel: tf.nn.depthwise_conv2d(x, kernel, [1, 1, 1, 1], "SAME"),
    prod=lambda x: tf.reduce_prod(x, 1),
    cumsum=lambda x: tf.cumsum(x, 0),
    top_k=lambda x: tf.math.top_k(x, 2).values,
    reverse_sequence=lambda x, lengths: tf.reverse_sequence(x, lengths, 1, 0),
    permute=tf.gather,
    pad=lambda x: tf.pad(x, [[0, 0], [3, 3], [3, 3], [0, 0]], "REFLECT"),
    repeat=lambda x: tf.repeat(x, 4, -1),
)


def prepare(work: str, inputs: list[Any], cotangent: Any) -> Any:
    if work not in _WORK:
        return None
    function, tensors = _WORK[work], [*map(tf.constant, inputs)]
    if cotangent is None:
        return lambda: function(*tensors), lambda y: [np.asarray(y)]

    @tf.function(autograph=False)
    def both(g: Any, *tensors: Any) -> list[Any]:
        y = function(*tensors)
        gradients = tf.gradients(y, [x for x in tensors if x.dtype.is_floating], g)
        return [y, *map(tf.convert_to_tensor, gradients)]

    traced = both.get_concrete_function(g := tf.constant(cotangent), *tensors)
    return lambda: traced(g, *tensors), lambda results: [y.numpy() for y in results]

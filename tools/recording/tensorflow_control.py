"""Record TensorFlow's loops, conditionals, lists, cells and seeded draws, with their graphs."""

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from tests.case import normal
from tests.store import RECORDED, save

raw, w = tf.raw_ops, normal(3, 3, seed=2) / 2
X = normal(4, 3)


def nested_loops(x):
    for _ in tf.range(3):
        for j in tf.range(2):
            x = tf.tanh(x @ w) + tf.cast(j, tf.float32)
    return x


def counter_in_int64(x):
    total = tf.constant(0, tf.int64)
    for i in tf.range(tf.constant(40, tf.int64)):
        x, total = tf.sin(x) + 0.1, total + i * i
    return x, total


def rows_by_the_counter(x):
    total = tf.zeros_like(x[0])
    for i in tf.range(tf.shape(x)[0]):
        total = tf.tanh(total) + x[i] * x[:, -1][-1 - i]
    return total


def growing_shape(x):
    def body(i, y):
        return i + 1, tf.concat([y, tf.sin(y[-1:])], 0)

    shapes = [tf.TensorShape([]), tf.TensorShape([None, 3])]
    return tf.while_loop(lambda i, y: i < 3, body, [0, x], shapes)[1]


def growing_list(x):
    items = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    for i in tf.range(3):
        items = items.write(i, x * tf.cast(i, tf.float32))
    return items.stack(), items.concat(), items.gather([2, 0]), items.size()


def scans_and_maps(x):
    return tf.scan(lambda a, b: tf.tanh(a + b), x, reverse=True), tf.map_fn(tf.nn.softmax, x)


def stops_on_the_data(x):
    while tf.norm(x) < 30:
        x = x * 1.5 + 0.1
    return x


def loop_in_a_branch(x):
    def untaken():
        return tf.sqrt(-abs(x) - 1), x

    return tf.cond(x[0, 0] < 100, lambda: (nested_loops(x), x * x), untaken)


def branch_in_a_loop(x):
    items = tf.TensorArray(tf.float32, 4, element_shape=[3])
    for i in tf.range(4):
        if x[i, 0] > 0:
            items = items.write(i, tf.sqrt(x[i, 0]) * x[i])
    return items.stack()


def cases(x):
    branches = [lambda: x + 1, lambda: x * x, lambda: tf.sin(x)]
    picked = tf.cast(tf.argmax(x[1]), tf.int32)
    chain = [(x[0, 0] > 9, branches[0]), (x[0, 0] > -9, branches[1])]
    return (
        tf.switch_case(picked, branches),
        tf.switch_case(picked - 5, branches),
        tf.case(chain, branches[2]),
    )


def named_results(x):
    @tf.function(experimental_attributes=dict(_noinline=True))
    def inner(x):
        top = tf.math.top_k(x, 2)
        return tf.cast(top.indices, tf.float32) * top.values, tf.split(x, 2)[1]

    return inner(x)


def assertion_in_a_loop(x):
    for _ in tf.range(2):
        with tf.control_dependencies([tf.debugging.assert_less(x, 1e3)]):
            x = x * 2
    return x


def cells(x):
    h, weights = (
        x[:2, :2],
        dict(w=normal(5, 8), b=normal(8), wci=w[0, :2], wcf=w[1, :2], wco=w[2, :2]),
    )
    options = dict(cs_prev=h / 2, h_prev=h, use_peephole=True, cell_clip=-1, **weights)
    steps = raw.BlockLSTM(
        seq_len_max=tf.constant(2, tf.int64), x=tf.reshape(x, [2, 2, 3]), **options
    )
    gru = raw.GRUBlockCell(
        x=x[:2], h_prev=h, w_ru=normal(5, 4), w_c=normal(5, 2), b_ru=normal(4), b_c=normal(2)
    )
    return steps.h, raw.LSTMBlockCell(x=x[:2], **options).cs, gru.h


def seeded(x):
    seeds = dict(seed=-3, seed2=2**40 + 5)
    floats = tf.float32, tf.float16, tf.bfloat16
    return [
        *(tf.cast(raw.RandomUniform(shape=[7], dtype=d, **seeds), tf.float32) for d in floats),
        raw.RandomStandardNormal(shape=[5], dtype=tf.float32, **seeds),
        raw.RandomUniformInt(shape=[2, 3], minval=-(2**31), maxval=2**31 - 9, **seeds),
        raw.RandomUniformInt(shape=[3], minval=np.int64(-5), maxval=np.int64(900), **seeds),
        raw.RandomShuffle(value=x, **seeds),
    ]


def record(function):
    """The values are those of the frozen graph's first run."""
    traced = tf.function(lambda x: tf.nest.flatten(function(x)))
    concrete, recorded = traced.get_concrete_function(tf.TensorSpec([None, 3], name="x")), dict(x=X)
    for form in "lowered", "functional":
        frozen = convert_variables_to_constants_v2(concrete, lower_control_flow=form == "lowered")
        graph = frozen.graph.as_graph_def()
        graph.ClearField("debug_info")  # it holds the paths of source files
        recorded[form] = np.frombuffer(graph.SerializeToString(), np.uint8)
    recorded |= dict(
        outputs=[y.name for y in frozen.outputs], values=[*map(np.array, frozen(tf.constant(X)))]
    )
    if function not in (cells, seeded):
        with tf.GradientTape() as tape:
            tape.watch(x := tf.constant(X))
            loss = sum(tf.reduce_sum(tf.sin(y)) for y in concrete(x) if y.dtype.is_floating)
        recorded["gradient"] = np.array(tf.convert_to_tensor(tape.gradient(loss, x)))
    return recorded


if __name__ == "__main__":
    programs = (
        *(nested_loops, counter_in_int64, rows_by_the_counter, growing_shape, growing_list),
        *(scans_and_maps, stops_on_the_data, loop_in_a_branch, branch_in_a_loop, cases),
        *(named_results, assertion_in_a_loop, cells, seeded),
    )
    records = {program.__name__: record(program) for program in programs}
    save(RECORDED / f"tensorflow-{tf.__version__}/control.npz", records)

"""Freeze small Keras models, and record what they give.

Each model with a loop is frozen twice: with its loops lowered to frames, and as functions.
"""

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from tests.store import RECORDED, save

TOKENS = np.array([[3, 1, 4, 0, 0], [2, 6, 5, 3, 5], [1, 0, 0, 0, 0]], np.int32)


def models():
    """Return, by name, the shape of an example and a function of it."""
    layers = keras.layers

    def chain(*parts):
        return keras.Sequential(parts)

    def attention(x):
        x = layers.Embedding(7, 4, mask_zero=True)(x)
        y = layers.MultiHeadAttention(2, 2)(x, x)
        y = layers.LayerNormalization()(x + y)
        return layers.GlobalAveragePooling1D()(layers.Dense(3, "gelu")(y))

    def older_attention(x):
        return layers.Attention(use_scale=True)([x, layers.AdditiveAttention()([x, x])])

    return dict(
        masked_bidirectional_lstm=(
            None,
            chain(
                layers.Embedding(7, 3, mask_zero=True),
                layers.Bidirectional(layers.LSTM(2, return_sequences=True)),
                layers.GRU(2, go_backwards=True),
            ),
        ),
        stacked_cells=(
            (None, 3),
            chain(layers.Masking(), layers.RNN([layers.SimpleRNNCell(2), layers.LSTMCell(2)])),
        ),
        convolutional_lstm=((3, 4, 2), chain(layers.ConvLSTM1D(2, 2), layers.Flatten())),
        masked_attention=(None, attention),
        older_attention=((4, 3), older_attention),
        separable_group_norm=(
            (6, 6, 2),
            chain(
                layers.SeparableConv2D(4, 3, padding="same", depth_multiplier=2),
                layers.GroupNormalization(2),
                layers.PReLU(),
                layers.UpSampling2D(interpolation="bilinear"),
                layers.Conv2DTranspose(2, 3, 2),
                layers.BatchNormalization(),
                layers.UpSampling2D(),
                layers.GlobalMaxPooling2D(),
            ),
        ),
        causal_convolutions=(
            (6, 2),
            chain(
                layers.Conv1D(4, 2, padding="causal", dilation_rate=2, activation="mish"),
                layers.BatchNormalization(scale=False),
                layers.Conv1D(4, 2, groups=2),
                layers.BatchNormalization(center=False),
                layers.AveragePooling1D(2),
                layers.TimeDistributed(layers.Dense(2, "hard_silu")),
                layers.RMSNormalization(),
                layers.UnitNormalization(),
            ),
        ),
    )


def record():
    random, recorded = np.random.default_rng(0), {}
    for name, (shape, build) in models().items():
        dtype = "int32" if shape is None else "float32"
        given = keras.Input(shape or (None,), dtype=dtype)
        model = keras.Model(given, build(given))
        for weight in model.weights:
            size = random.uniform(0.3, 0.9, weight.shape)
            weight.assign(
                size if "var" in weight.name else size * random.choice([-1, 1], size.shape)
            )
        x = (
            TOKENS
            if shape is None
            else np.float32(random.normal(size=[3, *(n or 4 for n in shape)]))
        )
        if name == "stacked_cells":
            x[0, 2:] = 0
        with tf.GradientTape() as tape:
            y = model(x)
            loss = tf.reduce_sum(tf.sin(y))
        gradients = map(tf.convert_to_tensor, tape.gradient(loss, model.trainable_weights))
        pairs = zip(model.trainable_weights, gradients, strict=True)
        recorded[name] = dict(
            x=x,
            y=np.array(y),
            weights=[np.stack(pair) for pair in pairs],  # each with its gradient
            statistics=[np.array(w) for w in model.non_trainable_weights if "moving" in w.name],
        )
        traced = tf.function(lambda x, model=model: model(x)).get_concrete_function(
            tf.TensorSpec(given.shape, dtype, "x")
        )
        for form in "lowered", "functional":
            frozen = convert_variables_to_constants_v2(traced, lower_control_flow=form == "lowered")
            graph = frozen.graph.as_graph_def()
            graph.ClearField("debug_info")  # it holds the paths of source files
            if form == "lowered" or graph.library.function:
                recorded[name][form] = np.frombuffer(graph.SerializeToString(), np.uint8)
    return recorded


if __name__ == "__main__":
    save(RECORDED / f"tensorflow-{tf.__version__}/keras.npz", record())

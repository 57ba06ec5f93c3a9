"""Skipping the work that only extreme values need, once the values are seen to be ordinary."""

from collections.abc import Callable
from typing import Any

import jax
from jax import Array, lax

from jaxops.core.dispatcher import dispatched
from jaxops.core.implementation import Implementation, never
from jaxops.core.samples import Sample, integers, key, normal
from jaxops.ops.common.batching import in_every_example


def with_fast_path(
    x: Array, applies: Callable[[], Array], quick: Callable[[], Any], always: Callable[[], Any]
) -> Any:
    """Call `always`, or perhaps `quick`, if that `applies` to the values in every example."""
    return _either(x, applies, quick, jax.jit(always))  # traced once for all platforms


@dispatched(
    """avg_pool batch_norm clip_by_global_norm clip_by_norm cosine_similarity cumprod cumsum det
    digamma group_norm hinge_loss huber_loss l1_loss layer_norm linear_cross_entropy log_loss mean
    mse_loss norm poisson_loss polygamma prod reduce_loss rms_norm segment_mean segment_prod
    sigmoid_cross_entropy std sum trace truncated_normal var vector_norm zeta"""
)
def _either(
    x: Array, applies: Callable[[], Array], quick: Callable[[], Any], always: Callable[[], Any]
) -> Any:
    return always()


_MATRIX, _FACTORS = normal(256, 256), normal(8, 2048, mean=1, std=0.02)
fast_path = Implementation(
    "fast_path",
    "Checks that no value is extreme, and then skips the steps that guard against those.",
    platforms=["cpu"],  # elsewhere a branch would make the device wait for the host
    beats_jax=never,
    samples=[  # those of `cumsum`, `cumprod` and `resize` take it too
        Sample("layer_norm", _MATRIX),
        Sample("mean", _MATRIX, 1),
        Sample("cosine_similarity", _MATRIX, _MATRIX),
        Sample("mse_loss", _MATRIX, _MATRIX, weights=normal(256, 256, mean=5)),
        Sample("prod", normal(4096, 8, mean=1, std=0.02), 1),
        Sample("segment_prod", _FACTORS, integers(8, below=4), 4),
        Sample("zeta", 3.0, normal(4096, mean=5, std=0.5)),
        Sample("polygamma", 2.0, normal(4096, mean=5, std=0.5)),
        Sample("random.truncated_normal", key(), -1.0, 2.0, [4096]),
    ],
)


@_either.implement(fast_path)
def _by_a_branch(
    x: Array, applies: Callable[[], Array], quick: Callable[[], Any], always: Callable[[], Any]
) -> Any:
    return lax.cond(in_every_example(applies()), quick, always)

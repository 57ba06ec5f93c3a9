"""Compiling for an H100 on a machine that has none. It needs the `h100` extra, and Linux."""

import functools
import importlib.util
import os
from collections.abc import Callable
from typing import Any

import jax
from jax.experimental import topologies

# The compiler needs none of CUDA's libraries. JAX reads this when it makes its first array.
os.environ.setdefault("JAX_SKIP_CUDA_CONSTRAINTS_CHECK", "1")

IS_INSTALLED = importlib.util.find_spec("jax_cuda12_plugin") is not None

# An H100 SXM of 80 GB, as XLA's `GpuTargetConfigProto`.
_TARGET = """
platform_name: "CUDA"
dnn_version_info { major: 9 minor: 10 }
gpu_device_info {
  cuda_compute_capability { major: 9 feature_extension: ACCELERATED_FEATURES }
  core_count: 132  fpus_per_core: 128  clock_rate_ghz: 1.98
  threads_per_warp: 32  threads_per_block_limit: 1024  threads_per_core_limit: 2048
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
  registers_per_core_limit: 65536  registers_per_block_limit: 65536
  shared_memory_per_block: 49152  shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472
  l2_cache_size: 52428800  device_memory_size: 84942979072  memory_bandwidth: 3352320000000
}
"""


@functools.cache
def _device() -> Any:
    topology = topologies.get_topology_desc("h100", "cuda", target_config=_TARGET, topology="1x1x1")
    return topology.devices[0]


def compiled(function: Callable[..., Any], *types: Any) -> Any:
    """The result can be read, but not run. Autotuning is off, since it times a real device."""
    there = jax.sharding.SingleDeviceSharding(_device())
    with jax.default_matmul_precision(None):
        lowered = jax.jit(function, in_shardings=there, out_shardings=there).lower(*types)
    return lowered.compile(dict(xla_gpu_autotune_level=0))

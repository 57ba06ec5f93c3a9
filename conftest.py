import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import jaxops as jo

jax.config.update("jax_num_cpu_devices", 4)
jax.config.update("jax_default_matmul_precision", "highest")  # GPUs default to fewer bits

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _names_for_docstring_examples(doctest_namespace):
    doctest_namespace.update(jax=jax, jnp=jnp, np=np, jo=jo)


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield

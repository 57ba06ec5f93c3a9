import gc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import jaxops as jo
from jaxops.core import registry
from jaxops.graphdef import translation
from jaxops.nd4j import convention
from jaxops.onnx import translation as onnx_translation

jax.config.update("jax_num_cpu_devices", 4)
jax.config.update("jax_default_matmul_precision", "highest")  # GPUs default to fewer bits

# JAX's caches keep millions of objects alive, and each full collection would walk them all.
gc.set_threshold(100_000, 50, 1000)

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


@pytest.fixture(autouse=True)
def _a_registry_of_its_own(monkeypatch):
    """Forget the ops and translations that a test or an example declares."""
    monkeypatch.setattr(registry, "users", registry.Catalogue())
    for format in translation, convention, onnx_translation:
        monkeypatch.setattr(format.translator, "users", {})


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield

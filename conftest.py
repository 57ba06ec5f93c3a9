import gc
import math
import os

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
from tests import example_files, sampling
from tests.gpu import imitating

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the workers share a GPU
os.environ.setdefault("JAX_SKIP_CUDA_CONSTRAINTS_CHECK", "1")  # the h100 extra has no libraries
jax.config.update("jax_num_cpu_devices", 4)
jax.config.update("jax_default_matmul_precision", "highest")  # tests/gpu tries a GPU's default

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


def pytest_addoption(parser):
    parser.addoption("--one-in", type=int, default=1, help="let the thorough tests take turns")
    parser.addoption("--imitate", choices=["cuda", "tpu"], help="take that platform's branches")


def pytest_configure(config):
    if platform := config.getoption("imitate"):
        imitating.imitate(platform)


@pytest.hookimpl(tryfirst=True)  # before `-m` reads the marks
def pytest_collection_modifyitems(config, items):
    for item in items:
        one_in = math.prod(mark.args[0] for mark in item.iter_markers("rotating"))
        if item.get_closest_marker("rotating"):
            item.add_marker("thorough")
        one_in *= config.getoption("one_in") if item.get_closest_marker("thorough") else 1
        if not sampling.has_its_turn(item.nodeid, one_in):
            item.add_marker("exhaustive")


def pytest_terminal_summary(terminalreporter, config):
    if "exhaustive" in config.option.markexpr:
        terminalreporter.line(f"To repeat this sample, set JAXOPS_TEST_COMMIT={sampling.COMMIT}")


@pytest.fixture(scope="session")
def example_folder(tmp_path_factory):
    example_files.write(folder := tmp_path_factory.mktemp("examples"))
    return folder


@pytest.fixture(autouse=True)
def _what_docstring_examples_assume(doctest_namespace, request, monkeypatch):
    doctest_namespace.update(jax=jax, jnp=jnp, np=np, jo=jo)
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch.chdir(request.getfixturevalue("example_folder"))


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

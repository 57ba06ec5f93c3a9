import functools
import importlib
import os
import warnings
import weakref

import pytest

from jaxops.rewriting import remat, replacement, table, walk


@pytest.fixture
def at_any_size(monkeypatch):
    """Rewrite whatever is recognised, so that the arrays can be small and the tests quick."""
    monkeypatch.setattr(walk, "_cache", weakref.WeakKeyDictionary())
    monkeypatch.setattr(replacement, "_pays", lambda *_, **__: True)
    monkeypatch.setattr(replacement, "_why_not", functools.cache(replacement._why_not.__wrapped__))
    monkeypatch.setattr(remat._SIZES, "fewest_elements", 0)
    monkeypatch.setitem(table.PRIMITIVES, "dot_general", [])  # which would be in every answer


@pytest.fixture
def keras(monkeypatch, tmp_path):
    monkeypatch.setattr(
        os, "environ", os.environ | dict(KERAS_BACKEND="jax", KERAS_HOME=str(tmp_path))
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", ".*x64_mode")  # it would switch 64 bits on for every test
        yield importlib.import_module("keras")

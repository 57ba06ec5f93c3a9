import weakref

import pytest

from jaxops.rewriting import remat, walk
from jaxops.rewriting.families import (
    attention,
    copying,
    formulas,
    normalization,
    ordering,
    reduction,
    scattering,
)


@pytest.fixture
def at_any_size(monkeypatch):
    """Rewrite small arrays too, which are quick to test."""
    monkeypatch.setattr(walk, "_plans", weakref.WeakKeyDictionary())
    for module, names in {
        attention: "HEAD_FROM CAUSAL_FROM ANY_FROM",
        copying: "LARGE",
        formulas: "LARGE",
        normalization: "NORMALIZE_FROM",
        ordering: "LARGE",
        remat: "RECOMPUTE_FROM",
        reduction: "LARGE LONG",
        scattering: "LARGE",
    }.items():
        for name in names.split():
            monkeypatch.setattr(module, name, 0)

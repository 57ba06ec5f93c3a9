"""The rows for each family of ops. A module may have `TUNED`, `FALLBACKS` and `ROWS`."""

import importlib
import pkgutil

from benchmarks.rows import Row

FAMILIES = {
    module.name: importlib.import_module(f"{__name__}.{module.name}")
    for module in pkgutil.iter_modules(__path__)
}


def of_every_family(kind: str) -> list[Row]:
    return [row for family in FAMILIES.values() for row in getattr(family, kind, [])]

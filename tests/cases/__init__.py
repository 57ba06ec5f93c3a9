"""Cases for every op, as data. Each module here holds one family's `CASES` and `REFUSALS`."""

import importlib
import pkgutil

_families = [
    importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
]
CASES = [case for family in _families for case in family.CASES]
REFUSALS = [refusal for family in _families for refusal in family.REFUSALS]
FIRST_CASES = list({case.op: case for case in reversed(CASES)}.values())

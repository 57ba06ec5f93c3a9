"""Cases for every op, as data. Each module, in its ops' family, has `CASES` and `REFUSALS`."""

import importlib
import pkgutil

MODULES = [
    importlib.import_module(module.name)
    for module in pkgutil.walk_packages(__path__, f"{__name__}.")
    if not module.ispkg
]
CASES = [case for module in MODULES for case in module.CASES]
REFUSALS = [refusal for module in MODULES for refusal in module.REFUSALS]
FIRST_CASES = list({case.op: case for case in reversed(CASES)}.values())

"""`python -m tools.renew` rewrites all that is made from the ops; a test fails until it has."""

import functools
import importlib
import pkgutil
import textwrap
from pathlib import Path

import jaxops as jo
from jaxops import ops
from jaxops.core import registry
from jaxops.core.registry import callee
from jaxops.rewriting.explanation import Row
from jaxops.rewriting.transform import Accelerated
from tools import implementations, reference

ROOT = Path(__file__).parent.parent
PINNED = "tests/public_signatures.txt"


def library_ops():
    """Return the ops of every family, a module that nothing imports yet included."""
    for module in pkgutil.walk_packages(ops.__path__, f"{ops.__name__}."):
        importlib.import_module(module.name)
    return sorted(registry.library.ops.values(), key=lambda op: (op.__module__, op.name))


def exports(namespace=None):
    """Write the names out, since editors and type checkers do not run code."""
    lines = [
        f'"""The ops that `jaxops{f".{namespace}" * bool(namespace)}` exports.'
        ' Made by `python -m tools.renew`."""',
        "",
        "# fmt: off",
        "# isort: skip_file" if namespace else "# ruff: noqa: F401, I001",
    ]
    own = [op for op in library_ops() if op.exported and op.namespace == namespace]
    modules = {op.__module__ for op in (own if namespace else library_ops())}
    for module in sorted(modules if namespace else modules | implementations.modules()):
        names = [op.name for op in own if op.__module__ == module]
        line = f"from {module} import {', '.join(names)}"
        if not names:
            line = f"import {module}"
        lines.append(line if len(line) <= 100 else f"from {module} import (\n{_listed(names)}\n)")
    names = sorted(f'"{op.name}"' for op in own)
    return "\n".join([*lines, "", "__all__ = [", _listed(names), "]", ""])


def _listed(words):
    return textwrap.indent(textwrap.fill(", ".join(words) + ",", 96), "    ")


def signature(name, thing):
    if isinstance(thing, property) or not callable(thing) or isinstance(thing, type):
        return f"{name} {' '.join(getattr(thing, '_fields', ()))}".strip()
    return name + reference.parameters_of(thing)


def signatures():
    lines = {signature("jaxops." * op.exported + callee(op), op) for op in library_ops()}
    for module in jo, jo.nd4j, jo.graphdef, jo.onnx, jo.testing:
        lines |= {signature(f"{module.__name__}.{n}", getattr(module, n)) for n in module.__all__}
    lines.add(signature("Explanation.rows", Row))
    for cls in jo.Op, jo.Graph, jo.nd4j.Call, Accelerated:
        members = [(name, member) for name, member in vars(cls).items() if name[0] != "_"]
        lines |= {signature(f"{cls.__name__}.{name}", member) for name, member in members}
    return "".join(f"{line}\n" for line in sorted(lines))


def name_table():
    from jaxops.cli.names import markdown

    return markdown() + "\n"


def departures():
    from tests import departures

    lines = ["# Departures", "", "Made by `python -m tools.renew` from `tests/departures.py`."]
    for title, owner, rows in [
        ("[Recorded](evidence.md) from ND4J 1.0.0-M2.1", "ND4J", departures.RECORDED),
        ("Read from ND4J's source of January 2021", "ND4J", departures.FROM_SOURCE),
        ("Recorded from TensorFlow 2.22", "TensorFlow", departures.TENSORFLOW),
    ]:
        lines += ["", f"## {title}", "", f"| Op | {owner} | jaxops |", "|---|---|---|"]
        lines += [f"| {row.op} | {row.theirs} | {row.ours} |" for row in rows]
    return "\n".join([*lines, ""])


MADE = {
    "jaxops/ops/exports.py": exports,
    **{
        f"jaxops/{op.namespace}.py": functools.partial(exports, op.namespace)
        for op in library_ops()
        if op.namespace
    },
    PINNED: signatures,
    "docs/reference/README.md": reference.index,
    **{
        f"docs/reference/{reference.file_of(name)}": functools.partial(reference.page, name)
        for name in reference.PAGES
    },
    "docs/implementations.md": implementations.page,
    "docs/names.md": name_table,
    "docs/departures.md": departures,
}

if __name__ == "__main__":
    for path, make in MADE.items():
        (ROOT / path).write_text(make())

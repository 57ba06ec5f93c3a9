"""The public surface, the direction of imports, and what importing does."""

import ast
import inspect
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import jaxops as jo
from tests.helpers import PINNED

PACKAGE = Path(jo.__file__).parent

# What each part may import, besides itself.
BELOW = dict(
    core="",
    ops="core",
    routing="core ops",
    testing="core",
    graph="core ops",
    nd4j="core ops graph",
    graphdef="core ops graph",
)


def signature(name, thing):
    if isinstance(thing, property) or not callable(thing) or isinstance(thing, type):
        return f"{name} {' '.join(getattr(thing, '_fields', ()))}".strip()
    parameters = inspect.signature(thing).parameters.values()
    bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    return f"{name}{bare}".replace("<class '", "").replace("'>", "")


def public_signatures():
    for module in jo, jo.nd4j, jo.graphdef, jo.testing:
        for name in module.__all__:
            yield signature(f"{module.__name__}.{name}", getattr(module, name))
    for cls in jo.Op, jo.Graph, jo.nd4j.Call:
        members = [(name, member) for name, member in vars(cls).items() if name[0] != "_"]
        yield from (signature(f"{cls.__name__}.{name}", member) for name, member in members)
    for op in jo.list_ops():
        if op.__module__.startswith("jaxops.") and op.name not in jo.__all__:
            yield signature(f"get_op({op.name_in('nd4j')!r})", op)


def test_public_signatures_are_as_pinned():
    """Each line is a promise: add to the file, and extend a line only in a compatible way."""
    assert len(PINNED) > 100
    assert set(PINNED) - set(public_signatures()) == set()


def imports(paths):
    imported = set()
    for node in (node for path in paths for node in ast.walk(ast.parse(path.read_text()))):
        if isinstance(node, ast.ImportFrom):
            imported |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            imported |= {f"{alias.name}." for alias in node.names}
    return imported


def test_every_package_that_is_imported_is_declared():
    root = Path(__file__).parent.parent
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    groups = project["dependencies"], *project["optional-dependencies"].values()
    declared = {re.match(r"[\w-]+", line)[0] for group in groups for line in group}
    distributions = dict(
        google="protobuf",
        jpype="jpype1",
        skimage="scikit-image",
        sklearn="scikit-learn",
        tensorflow="tensorflow-cpu",
    )
    ours = "jaxops", "tests", "benchmarks", "docs"
    paths = [root / "conftest.py", *(p for folder in ours for p in (root / folder).rglob("*.py"))]
    names = {name.partition(".")[0] for name in imports(paths)} - {*ours, *sys.stdlib_module_names}
    assert {distributions.get(name, name) for name in names} - declared == set()


@pytest.mark.parametrize("part", BELOW)
def test_imports_go_one_way(part):
    imported = imports([*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")])
    assert not [name for name in imported if name.startswith("jax._")]
    ours = {name.split(".")[1] for name in imported if name.startswith("jaxops.")}
    assert ours and ours <= {part, *BELOW[part].split()}


def test_importing_starts_no_backend_and_loads_no_extra():
    program = """if True:
        import sys, jax
        before = set(sys.modules)
        from jaxops import *
        assert not {"flatbuffers", "google.protobuf"} & set(sys.modules) - before
        jax.config.update("jax_num_cpu_devices", 3)  # refused once a backend has started
        assert len(jax.devices("cpu")) == 3
    """
    subprocess.run([sys.executable, "-c", program], check=True)

"""The public surface, the direction of imports, and what importing does."""

import ast
import graphlib
import pickle
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import jaxops as jo
from tests import cases
from tests.helpers import RELEASES
from tools import renew

PACKAGE = Path(jo.__file__).parent

# What each part may import, besides itself.
BELOW = dict(
    core="",
    ops="core",
    routing="core ops",
    rewriting="core ops",
    testing="core",
    graph="core ops",
    nd4j="core ops graph",
    graphdef="core ops graph",
    onnx="core ops graph",
)


def parsed(line):
    """Return a pinned name, its fields or positional parameters, and its keyword-only ones."""
    name, rest = re.fullmatch(r"(get_op\([^)]+\)|[\w.]+)(.*)", line).groups()
    positional, _, keywords = rest.strip().removeprefix("(").removesuffix(")").partition("*")
    return name, re.findall(r"[^, ]+", positional), set(re.findall(r"[^, ]+", keywords))


def test_every_released_signature_still_holds():
    """A signature may gain parameters with defaults, after those that it had, and defaults."""
    current = {name: rest for name, *rest in map(parsed, renew.signatures().splitlines())}
    released = [line for path in RELEASES.glob("*.txt") for line in path.read_text().splitlines()]
    assert len(released) > 100
    for name, positional, keywords in map(parsed, released):
        now, now_by_name = current[name]
        assert len(now) >= len(positional) and keywords <= now_by_name, name
        assert all(p in (q, q.partition("=")[0]) for p, q in zip(positional, now, strict=False))
        assert all("=" in p for p in {*now[len(positional) :], *now_by_name} - keywords), name


def test_ops_that_a_release_pickled_load_in_a_new_process():
    program = """if True:
        import pathlib, pickle, sys
        ops = pickle.loads(pathlib.Path(sys.argv[1]).read_bytes())
        import jaxops
        assert len(ops) >= 122 and ops.items() <= {op.name: op for op in jaxops.list_ops()}.items()
    """
    (*paths,) = RELEASES.glob("*.pickle")
    assert len(pickle.loads((RELEASES / "0755b66.pickle").read_bytes())) == 261
    for path in paths:
        subprocess.run([sys.executable, "-c", program, path], check=True)


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("vector_norm", "; see jaxops.linalg.vector_norm"),
        ("Conv2D", "; see jaxops.conv"),
        ("zeros_like", "; see jaxops.get_op('zeros_as')"),
        ("nothing", ""),
    ],
)
def test_a_missing_name_points_to_its_op(name, ending):
    with pytest.raises(AttributeError, match=re.escape(f"{name}'{ending}") + "$"):
        getattr(jo, name)


def test_one_word_leads_to_everything_about_an_op():
    def family(module):
        return module.split(".")[2]

    assert [op for op in jo.list_ops() if family(op.__module__) != op.family] == []
    for module in cases.MODULES:
        assert {c.op.family for c in module.CASES + module.REFUSALS} == {family(module.__name__)}
    for folder, belongs in {
        "jaxops/nd4j": lambda op: op.names_in("nd4j"),
        "jaxops/graphdef": lambda op: op.names_in("tensorflow"),
        "jaxops/onnx": lambda op: op.names_in("onnx"),
        "benchmarks": lambda op: True,
    }.items():
        modules = Path(__file__).parent.parent.glob(f"{folder}/families/[a-z]*")
        families = {path.stem for path in modules} - {"control"}  # loops and lists are no ops
        assert {op.family for op in jo.list_ops() if belongs(op)} <= families
        assert families <= {op.family for op in jo.list_ops()}


def test_only_compat_knows_jaxs_versions_and_lower_levels():
    pattern = re.compile(r"__version_info__|jax\.(core|interpreters|extend)\b")
    knowing = {path for path in PACKAGE.rglob("*.py") if pattern.search(path.read_text())}
    assert knowing == {PACKAGE / "core/compat.py", PACKAGE / "rewriting/compat.py"}


def test_no_two_modules_import_each_other():
    paths = {
        ".".join(p.relative_to(PACKAGE.parent).with_suffix("").parts): p
        for p in PACKAGE.rglob("*.py")
    }
    needs = {
        module: {used for name in imports([path]) for used in (name, name.rpartition(".")[0])}
        & paths.keys()
        for module, path in paths.items()
    }
    assert len([*graphlib.TopologicalSorter(needs).static_order()]) == len(paths)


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
        haiku="dm-haiku",
        huggingface_hub="huggingface-hub",
        jpype="jpype1",
        skimage="scikit-image",
        sklearn="scikit-learn",
        tensorflow="tensorflow-cpu",
    )
    ours = "jaxops", "tests", "tools", "benchmarks", "docs"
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
        assert not {"flatbuffers", "google.protobuf", "onnx"} & set(sys.modules) - before
        jax.config.update("jax_num_cpu_devices", 3)  # refused once a backend has started
        assert len(jax.devices("cpu")) == 3
    """
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_first_function_that_is_jitted_is_traced_once():
    program = """if True:
        import jax, jaxops as jo
        graph, traces = jo.load_samediff("notebooks/digits.fb"), []

        @jax.jit
        def f(x):
            traces.append(x)
            return graph.function("out")(graph.params, {"in": x})

        for _ in range(2):
            f(jax.numpy.ones((1, 64)))
        assert len(traces) == 1
    """
    subprocess.run([sys.executable, "-c", program], check=True, cwd=PACKAGE.parent)

"""List the ops, or describe one."""

import argparse
import inspect
from typing import Any

from jaxops.core.definition import FRAMEWORKS
from jaxops.core.errors import NoOpNameFoundError
from jaxops.core.op import Op
from jaxops.core.registry import list_ops, suggest

_TITLES = dict(nd4j="ND4J", tensorflow="TensorFlow", onnx="ONNX")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "name", nargs="?", metavar="NAME", help="its name in Python, ND4J, TensorFlow or ONNX"
    )
    choice.add_argument("--markdown", action="store_true", help="print the table in docs/ops.md")


def run(options: argparse.Namespace) -> int:
    if options.markdown:
        print(markdown())
    elif options.name:
        print(_description(_find(options.name)))
    else:
        width = max(len(op.name) for op in list_ops())
        print("\n".join(f"{op.name:{width}}  {_summary(op)}" for op in list_ops()))
    return 0


def _find(name: str) -> Op[..., Any]:
    known = {alias: op for op in list_ops() for f in FRAMEWORKS for alias in op.names_in(f)}
    known |= {op.name: op for op in list_ops()}
    if name not in known:
        raise NoOpNameFoundError(f"no op is called {name!r}{suggest(name, known)}")
    return known[name]


def _summary(op: Op[..., Any]) -> str:
    return (op.__doc__ or "").partition("\n")[0]


def callee(op: Op[..., Any]) -> str:
    """Spell the op as it is reached from `jaxops`."""
    if op.family and op.exported:
        return f"{op.namespace}.{op.name}" if op.namespace else op.name
    framework = next(filter(op.names_in, FRAMEWORKS))
    arguments = [op.name_in(framework), *[framework] * (framework != "nd4j")]
    return f"get_op({', '.join(map(repr, arguments))})"


def _call(op: Op[..., Any]) -> str:
    bare = [p.replace(annotation=p.empty) for p in inspect.signature(op).parameters.values()]
    return f"{callee(op)}{inspect.Signature(bare)}"


def _description(op: Op[..., Any]) -> str:
    facts = {"Gradient for": op.differentiable} | {_TITLES[f]: op.names_in(f) for f in FRAMEWORKS}
    lines = [f"{title + ':':14}{', '.join(names) or 'none'}" for title, names in facts.items()]
    return "\n".join([_call(op), "", inspect.getdoc(op) or "", "", *lines])


def markdown() -> str:
    lines = [
        "# Ops",
        "",
        "Made by `python -m tests.renew`. `jaxops ops NAME` and `help(op)` describe one in full.",
    ]
    for family in sorted({op.family or "yours" for op in list_ops()}):
        lines += ["", f"## `{family}`", ""]
        lines += [
            f"| Op | Does | Gradient for | {' | '.join(_TITLES.values())} |",
            "|---" * 6 + "|",
        ]
        for op in list_ops():
            if (op.family or "yours") == family:
                names = [op.differentiable, *map(op.names_in, FRAMEWORKS)]
                cells = [f"`{_call(op)}`", _summary(op), *(", ".join(n) or "-" for n in names)]
                lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)

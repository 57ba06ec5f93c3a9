"""List the ops, or describe one."""

import argparse
import inspect
import re
from typing import Any

from jaxops.cli import names
from jaxops.core.definition import FRAMEWORKS
from jaxops.core.errors import NoOpNameFoundError
from jaxops.core.op import Op
from jaxops.core.registry import callee, list_ops, suggest

_TITLES = dict(nd4j="ND4J", tensorflow="TensorFlow", onnx="ONNX")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "name",
        nargs="?",
        metavar="NAME",
        help="its name in Python, ND4J, SameDiff, TensorFlow or ONNX",
    )
    choice.add_argument("--markdown", action="store_true", help="print the table in docs/ops.md")


def run(options: argparse.Namespace) -> int:
    if options.markdown:
        print(markdown())
    elif options.name:
        print(_answer(options.name))
    else:
        width = max(len(op.name) for op in list_ops())
        print("\n".join(f"{op.name:{width}}  {_summary(op)}" for op in list_ops()))
    return 0


def _answer(name: str) -> str:
    """Say what each owner means by the name, then describe the op, if it is one."""
    known = {alias: op for op in list_ops() for f in FRAMEWORKS for alias in op.names_in(f)}
    known |= {spelt: op for op in list_ops() for spelt in (op.name, callee(op))}
    found = names.meanings(name)
    if name not in known and not found:
        raise NoOpNameFoundError(
            f"no op is called {name!r}{suggest(name, [*known, *names.spellings()])}"
        )
    lines = [
        f"{who}: {meaning}" + f"\n    Takes {meaning.takes}" * bool(meaning.takes)
        for who, meaning in found.items()
    ]
    op = known.get(name) or next((meaning.op for meaning in found.values() if meaning.op), None)
    plain = re.sub(r"\[(\w+)\]\((\S+)\)", r"\1 (docs/\2)", "\n".join(lines))
    return "\n\n".join(filter(None, [_description(op) if op else "", plain]))


def _summary(op: Op[..., Any]) -> str:
    return (op.__doc__ or "").partition("\n")[0]


def _call(op: Op[..., Any]) -> str:
    bare = [p.replace(annotation=p.empty) for p in inspect.signature(op).parameters.values()]
    return f"{callee(op)}{inspect.Signature(bare)}"


def _description(op: Op[..., Any]) -> str:
    facts = {"Gradient for": op.differentiable} | {_TITLES[f]: op.names_in(f) for f in FRAMEWORKS}
    lines = [f"{title + ':':14}{', '.join(listed) or 'none'}" for title, listed in facts.items()]
    return "\n".join([_call(op), "", inspect.getdoc(op) or "", "", *lines])


def markdown() -> str:
    lines = [
        "# Ops",
        "",
        "Made by `python -m tools.renew`. `jaxops ops NAME` and `help(op)` describe one in full.",
    ]
    for family in sorted({op.family or "yours" for op in list_ops()}):
        lines += ["", f"## `{family}`", ""]
        lines += [
            f"| Op | Does | Gradient for | {' | '.join(_TITLES.values())} |",
            "|---" * 6 + "|",
        ]
        for op in list_ops():
            if (op.family or "yours") == family:
                lists = [op.differentiable, *map(op.names_in, FRAMEWORKS)]
                cells = [f"`{_call(op)}`", _summary(op), *(", ".join(n) or "-" for n in lists)]
                lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)

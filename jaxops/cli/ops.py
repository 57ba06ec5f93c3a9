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

TITLES = dict(nd4j="ND4J", tensorflow="TensorFlow", onnx="ONNX")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name",
        nargs="?",
        metavar="NAME",
        help="its name in Python, ND4J, SameDiff, TensorFlow or ONNX",
    )


def run(options: argparse.Namespace) -> int:
    if options.name:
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


def _description(op: Op[..., Any]) -> str:
    facts = {"Gradient for": op.differentiable} | {TITLES[f]: op.names_in(f) for f in FRAMEWORKS}
    lines = [f"{title + ':':14}{', '.join(listed) or 'none'}" for title, listed in facts.items()]
    return "\n".join(
        [f"{callee(op)}{inspect.signature(op)}", "", inspect.getdoc(op) or "", "", *lines]
    )

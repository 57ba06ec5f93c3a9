"""Show a model's inputs, outputs, parameters and ops, and anything that is unsupported."""

import argparse

from jaxops.cli import files, models
from jaxops.core.errors import describe
from jaxops.graph import weights
from jaxops.graph.model import Graph
from jaxops.onnx.model import OnnxGraph


def add_arguments(parser: argparse.ArgumentParser) -> None:
    models.add_arguments(parser)
    parser.add_argument(
        "--tensors",
        nargs="?",
        const="",
        metavar="TEXT",
        help="list the tensors instead, or those whose name, op, type or module has this text",
    )


def run(options: argparse.Namespace) -> int:
    graph = models.load(options, trainable=weights.if_any)
    if options.tensors is not None:
        return _search(graph, options.tensors)
    size = sum(x.size for x in graph.params.values())
    sections = {
        "Inputs": [f"{name}: {declared}" for name, declared in graph.inputs.items()],
        "Likely outputs": graph.outputs,
        "Losses": graph.losses,
        f"Parameters ({size:,} values)": [f"{n}: {describe(x)}" for n, x in graph.params.items()],
        "Constants": [f"{name}: {reason}" for name, reason in graph.constants.items()],
        "Ops": [f"{op}: {count}" for op, count in graph.op_counts.items()],
        "Unsupported": graph.unsupported,
    }
    if isinstance(graph, OnnxGraph) and graph.lost_in_export:
        sections["Lost in export"] = graph.lost_in_export
    for title, lines in sections.items():
        print(title, *(files.printable(line) for line in lines or ["none"]), sep="\n  ")
    return 0


def _search(graph: Graph, text: str) -> int:
    lines = (f"{name}: {info}" for name, info in graph.tensors.items())
    if not (found := [line for line in lines if text.casefold() in line.casefold()]):
        raise ValueError(f"no tensor has {text!r} in its name, op, type or module")
    print(*map(files.printable, found), sep="\n")
    return 0

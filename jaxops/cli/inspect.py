"""Show a model's inputs, outputs, parameters and ops, and anything that is unsupported."""

import argparse

from jaxops.cli import files, models
from jaxops.core.errors import describe
from jaxops.graph import weights

add_arguments = models.add_arguments


def run(options: argparse.Namespace) -> int:
    graph = models.load(options, trainable=weights.if_any)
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
    for title, lines in sections.items():
        print(title, *(files.printable(line) for line in lines or ["none"]), sep="\n  ")
    return 0

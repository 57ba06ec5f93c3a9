"""Opening a model for a command."""

import argparse
from pathlib import Path

from jaxops.graph.files import MAX_BYTES
from jaxops.graph.model import Graph
from jaxops.graphdef.reader import load_graphdef
from jaxops.nd4j.samediff import load_samediff


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        type=Path,
        metavar="MODEL",
        help="a frozen TensorFlow graph if it ends in .pb or .pbtxt, and otherwise a SameDiff one",
    )
    parser.add_argument(
        "--max-bytes", type=int, default=MAX_BYTES, metavar="N", help="the limit on tensors' sizes"
    )


def load(options: argparse.Namespace) -> Graph:
    if options.model.suffix.lower() in (".pb", ".pbtxt") or options.model.is_dir():
        return load_graphdef(options.model, max_bytes=options.max_bytes)
    try:
        return load_samediff(options.model, max_bytes=options.max_bytes)
    except ValueError as error:
        raise ValueError(f"{error} (taken for SameDiff: its suffix is not .pb or .pbtxt)") from None

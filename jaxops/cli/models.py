"""Opening a model for a command."""

import argparse
from pathlib import Path

from jaxops.graph.files import MAX_BYTES
from jaxops.graph.model import Graph
from jaxops.graph.weights import Trainable
from jaxops.graphdef.reader import load_graphdef
from jaxops.nd4j.samediff import load_samediff
from jaxops.onnx.reader import load_onnx


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        type=Path,
        metavar="MODEL",
        help="ONNX if it ends in .onnx, frozen TensorFlow in .pb or .pbtxt, and otherwise SameDiff",
    )
    parser.add_argument(
        "--max-bytes", type=int, default=MAX_BYTES, metavar="N", help="the limit on tensors' sizes"
    )


def load(options: argparse.Namespace, trainable: Trainable = False) -> Graph:
    if options.model.suffix.lower() == ".onnx":
        return load_onnx(options.model, trainable=trainable, max_bytes=options.max_bytes)
    if options.model.suffix.lower() in (".pb", ".pbtxt") or options.model.is_dir():
        return load_graphdef(options.model, trainable=trainable, max_bytes=options.max_bytes)
    try:
        return load_samediff(options.model, max_bytes=options.max_bytes)
    except ValueError as error:
        raise ValueError(
            f"{error} (taken for SameDiff: its suffix is not .pb or .pbtxt, or .onnx)"
        ) from None

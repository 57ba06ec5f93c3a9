"""Run a model on arrays from files, and save its outputs."""

import argparse
from pathlib import Path

import jax
import numpy as np

from jaxops.cli import files, models
from jaxops.core.errors import blaming, describe
from jaxops.graph.model import Graph
from jaxops.graph.replacing import real, replace_with, require_replaceable
from jaxops.nd4j.arrays import read_nd4j_array


def add_arguments(parser: argparse.ArgumentParser) -> None:
    models.add_arguments(parser)
    parser.add_argument(
        "--feed", action="append", default=[], metavar="NAME=FILE", help="a .npy or ND4J .bin file"
    )
    parser.add_argument(
        "--output", action="append", metavar="NAME", help="by default, the likely outputs"
    )
    parser.add_argument("--seed", type=int, metavar="N", help="for a model's random nodes")
    parser.add_argument(
        "--save",
        type=Path,
        default=Path("outputs.npz"),
        metavar="FILE",
        help="default: %(default)s",
    )


def run(options: argparse.Namespace) -> int:
    with jax.enable_x64(True):  # the file's own dtypes then decide
        graph, feeds = models.load(options), {}
        for name, _, file in (feed.partition("=") for feed in options.feed):
            if not file or name in feeds:
                raise ValueError(f"--feed takes NAME=FILE, once for each name; got {name!r}")
            feeds[name] = _read(file, options.max_bytes)
        _require_free(options, graph)
        with blaming(str(options.model)):
            if not (outputs := options.output or graph.outputs):
                raise ValueError("the model has no likely outputs; name one with --output")
            files.require_safe_members(outputs)
        try:
            key = None if options.seed is None else jax.random.key(options.seed)
            results = jax.device_get(graph.function(outputs, feeds=feeds)(graph.params, feeds, key))
        except (TypeError, ValueError) as error:  # a sound model can fail on a damaged feed
            fed = f" (fed {', '.join(options.feed)})" if feeds else ""
            raise ValueError(f"{error}{fed}") from None
    for name, y in list(results.items()):
        if isinstance(y, list):
            items = {f"{name}.{i}": item for i, item in enumerate(results.pop(name))}
            for taken in items.keys() & results.keys():
                raise ValueError(f"an item of {name!r} and another output are both {taken!r}")
            results |= items
    was_there = options.save.is_file()
    replace_with(options.save, [files.as_npz(results)])
    for name, y in results.items():
        print(files.printable(f"{name}: {describe(y)}"))
    print(f"saved to {options.save}" + ", replacing the earlier file" * was_there)
    return 0


def _require_free(options: argparse.Namespace, graph: Graph) -> None:
    """Only an earlier archive of arrays may be replaced."""
    if (path := options.save).is_file():
        for file in (feed.partition("=")[2] for feed in options.feed):
            if path.samefile(file):
                raise ValueError(f"--save would overwrite the feed {file}")
        if path.samefile(options.model):
            raise ValueError("--save would overwrite the model")
        if graph._has_data_in(path):
            raise ValueError("--save would overwrite the model's weights")
        if path.stat().st_size and not files.is_npz(real(path)):
            raise ValueError(f"--save would overwrite {path}, which is not an .npz archive")
    require_replaceable(path)


def _read(file: str, max_bytes: int) -> np.ndarray:
    if not file.lower().endswith(".npy"):
        return read_nd4j_array(file, max_bytes=max_bytes)
    x = files.open_npy(file)
    if x.nbytes > max_bytes:
        raise ValueError(
            f"{file}: {describe(x)} is past the limit of {max_bytes} bytes; raise --max-bytes"
        )
    return np.array(x, x.dtype.newbyteorder("="))

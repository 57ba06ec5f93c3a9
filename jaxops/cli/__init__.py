"""The `jaxops` command."""

import argparse
import sys
from collections.abc import Sequence

from jaxops import __version__
from jaxops.cli import demo, files, inspect, ops, run
from jaxops.core.errors import NoOpNameFoundError
from jaxops.graph.support import UnsupportedOpError


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="jaxops", description="Try jaxops, look up its ops, and run saved models."
    )
    parser.add_argument("--version", action="version", version=f"jaxops {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in dict(demo=demo, ops=ops, inspect=inspect, run=run).items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    options = parser.parse_args(argv)
    try:
        return options.run(options)
    except (
        ImportError,
        NoOpNameFoundError,
        OSError,
        TypeError,
        UnsupportedOpError,
        ValueError,
    ) as error:
        line = str(error).replace(":\n  ", ": ").replace("\n  ", "; ")  # a list of what is missing
        print(f"jaxops: {files.printable(line)}", file=sys.stderr)
        return 1

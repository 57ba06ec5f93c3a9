"""What follows from the implementations' declarations: their page, and their samples as calls."""

import operator
import sys

import numpy as np

import jaxops as jo
import jaxops.onnx  # its convolution has an implementation of its own
from jaxops.core import choices, dispatcher
from jaxops.core.implementation import Implementation
from jaxops.core.samples import Random


def declared():
    """Return each implementation with its ops, in an order that no import changes."""
    found = dispatcher.implementations().items()
    return sorted(found, key=lambda pair: (pair[1], pair[0].name, pair[0].summary))


def modules():
    """Return the modules of `jaxops.ops` that declare an implementation."""
    return {
        name
        for name, module in [*sys.modules.items()]
        if name.startswith("jaxops.ops.")
        and any(isinstance(value, Implementation) for value in vars(module).values())
    }


def as_call(sample):
    """Return a sample as a function of its random arrays, and those arrays."""
    op = operator.attrgetter(sample.op)(jo) if isinstance(sample.op, str) else sample.op
    given, random = dict(enumerate(sample.args)) | sample.kwargs, np.random.default_rng(0)
    drawn = {name: x.draw(random) for name, x in given.items() if isinstance(x, Random)}

    def function(*arrays):
        arguments = given | dict(zip(drawn, arrays, strict=True))
        positional = [arguments.pop(i) for i in range(len(sample.args))]
        return op(*positional, **arguments)

    return function, [*drawn.values()]


def times_used(implementation, function, arrays):
    """Count its uses in a call and the call's gradient, on the first platform that it is for."""
    both, (platform, *_) = choices.with_gradient(function), implementation.platforms or ["cpu"]
    found = choices.recorded(both, *arrays, platform=platform).choices
    return sum(choice.implementation is implementation for choice in found)


def share_chosen(implementation, function, arrays):
    """Of the places in a call where it could run, return the share where it is the usual choice."""
    with jo.prefer(implementation.name):
        possible = times_used(implementation, function, arrays)
    return times_used(implementation, function, arrays) / possible


def page():
    lines = [
        "# Implementations",
        "",
        "Made by `python -m tools.renew`. [Using ops](using-ops.md#implementations) says how to",
        "choose one, and `python -m benchmarks crossover` shows whether the thresholds hold on",
        "your machine. [`accelerate`](accelerate.md) waits for those that end in `to_rewrite`.",
        "",
        "| Ops | Name | Does | Runs on | Thresholds | Measured on JAX |",
        "|---" * 6 + "|",
    ]
    for each, ops in declared():
        where = ", ".join(each.platforms or ["any"])
        lines.append(
            _row(_listed(ops), f'`"{each.name}"`', each.summary, where, *_cells(each.thresholds))
        )
    lines += [
        "",
        "## Ops that beat autodiff with any implementation",
        "",
        "`accelerate` also uses these, for their own formulas and backward rules.",
        "",
        "| Op | On | Thresholds | Measured on JAX |",
        "|---" * 4 + "|",
    ]
    for op in jo.list_ops():
        if rule := op._definition.beats_jax:
            lines.append(_row(_listed([op.name]), ", ".join(rule[2]), *_cells(rule[1])))
    return "\n".join([*lines, ""])


def _listed(names):
    return ", ".join(f"`{name}`" for name in names)


def _cells(thresholds):
    sizes = dict(vars(thresholds)) if thresholds else {}
    versions = sizes.pop("measured_on", ())
    return ", ".join(f"`{name}` {size:,}" for name, size in sizes.items()), ", ".join(versions)


def _row(*cells):
    return f"| {' | '.join(cell or '-' for cell in cells)} |"

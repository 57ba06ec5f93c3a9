"""Saying what an exporter destroyed that training needs, and which option would have kept it."""

import collections
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from jaxops.graph.weights import UNCHOSEN, Choice
from jaxops.onnx.pytorch_notes import Export, module_of
from jaxops.onnx.state_dict import is_nameless

_UNOPTIMISED = "torch.onnx.export(..., optimize=False) keeps them"


def losses_in(
    graph: Any, export: Export, choice: Choice, is_wanted: Callable[[str], bool]
) -> Iterator[str]:
    stored = {tensor.name for tensor in graph.initializer}
    if missing := [*filter(is_wanted, _missing(graph, export, stored))]:
        yield (
            f"params lacks {_listed(missing)}: the exporter folds batch norms into convolutions,"
            f" drops zeros and ones, and merges equal tensors; {_UNOPTIMISED}"
        )
    named = [str(name) for name in choice.names if not is_nameless(name)]
    if parts := [name for name in named if "/" in name and name in choice.originals]:
        yield (
            f"params has {_listed(parts)}, which the exporter worked out from the parameters named"
            f" before the slash; {_UNOPTIMISED}"
        )
    if merged := [*filter(is_wanted, _merged_by_torchscript(graph))]:
        yield (
            f"params lacks {_listed(merged)}: the exporter merges equal tensors, which then train"
            " as one; torch.onnx.export(..., dynamo=True, optimize=False) keeps them"
        )
    weights = [*choice.names, *(n for n, reason in choice.constants.items() if reason == UNCHOSEN)]
    if nameless := [*filter(is_nameless, weights)]:
        yield (
            f"the file records no names for the weights {_listed(nameless)}; torch.onnx.export"
            " keeps them with dynamo=True or do_constant_folding=False, and onnxruntime's"
            " optimiser removes them"
        )


def _missing(graph: Any, export: Export, stored: Collection[str]) -> Iterator[str]:
    """The signature also lists unused parameters, and a tied one under each of its names."""
    kept = {*stored, *(source for name in stored for source in export.sources_of(name))}
    taken = collections.defaultdict[str | None, set[str]](set)
    for node in graph.node if export.targets else ():
        taken[module_of(node)] |= export.arguments_of(node)
    used = set[str]().union(*taken.values())
    for name in export.targets.values():
        if export.kinds[name] == "PARAMETER" and name not in kept:
            module, _, role = name.rpartition(".")
            has_run = module in taken or taken.keys() == {None}
            is_tied = any(other.rpartition(".")[2] == role for other in taken.get(module, ()))
            if name in used or (role in ("weight", "bias") and has_run and not is_tied):
                yield name


def _merged_by_torchscript(graph: Any) -> Iterator[str]:
    """It leaves an `Identity` under the name of each. A vector is seldom tied on purpose."""
    vectors = {tensor.name for tensor in graph.initializer if len(tensor.dims) == 1}
    for node in graph.node:
        if node.op_type == "Identity" and vectors.intersection(node.input):
            yield from (n for n in node.output if str(n).endswith((".weight", ".bias")))


def _listed(names: Iterable[str]) -> str:
    names = [*map(repr, names)]
    return ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)

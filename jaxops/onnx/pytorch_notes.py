"""What PyTorch's exporters record of the module that a model came from."""

import itertools
import re
from typing import Any

_SIGNATURE = "pkg.torch.export.ExportedProgram.graph_signature"
_KIND = "pkg.torch.export.graph_signature.InputSpec.kind"
_FOLDED = "pkg.onnxscript.optimizer.folded_from"
_SCOPES, _CALL = "pkg.torch.onnx.name_scopes", "pkg.torch.onnx.fx_node"
_INPUT = re.compile(r"^(\S+): (PARAMETER|BUFFER|CONSTANT_TENSOR) target='(.*?)'", re.MULTILINE)
_QUOTED = re.compile(r"'(.*?)'")


class Export:
    """The notes of `torch.export`. A file from any other source has none.

    Attributes:
        targets: The name in the `state_dict` of each input of the exported program.
        kinds: PARAMETER, BUFFER or CONSTANT_TENSOR, by either name.
        folded: For each tensor that was worked out in advance, all that went into it.
    """

    def __init__(self, graph: Any) -> None:
        inputs = _INPUT.findall(_notes_on(graph).get(_SIGNATURE, ""))
        noted = [*graph.value_info, *graph.input, *graph.output, *graph.initializer]
        notes = {each.name: _notes_on(each) for each in noted if each.metadata_props}
        self.targets: dict[str, str] = {name: target for name, _, target in inputs}
        self.kinds: dict[str, str] = {name: kind for a, kind, b in inputs for name in (a, b)}
        self.kinds |= {name: own[_KIND] for name, own in notes.items() if _KIND in own}
        self.folded: dict[str, list[str]] = {
            name: _QUOTED.findall(own[_FOLDED])
            for name, own in notes.items()
            if _FOLDED in own and name not in self.kinds
        }

    @property
    def parameters(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind == "PARAMETER"]

    def sources_of(self, name: str) -> list[str]:
        """Return the parameters that a tensor was folded from."""
        sources = (s for s in self.folded.get(name, ()) if self.kinds.get(s) == "PARAMETER")
        return [self.targets.get(source, source) for source in sources]

    def arguments_of(self, node: Any) -> set[str]:
        """Return the module's tensors that the call behind a node took."""
        names = re.findall(r"%(\w+)", _notes_on(node).get(_CALL, ""))
        return {self.targets[name] for name in names if name in self.targets}


def module_of(node: Any) -> str | None:
    """Return the name of the innermost module that made a node, if it is recorded."""
    if len(scopes := _QUOTED.findall(_notes_on(node).get(_SCOPES, ""))) > 1:
        return str(scopes[-2])
    if not (isinstance(node.name, str) and node.name.startswith("/")):
        return None
    # TorchScript's exporter names a node as in /layer1/layer1.0/conv1/Conv.
    parts = [*node.name.split("/")[1:-1], ""]
    return ".".join(a for a, b in itertools.pairwise(parts) if not b.startswith(f"{a}."))


def _notes_on(owner: Any) -> dict[str, str]:
    return {entry.key: str(entry.value) for entry in owner.metadata_props}

"""What an ND4J, SameDiff, TensorFlow or ONNX name is in jaxops."""

import functools
import inspect
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

import jaxops.nd4j
import jaxops.onnx  # noqa: F401, they register
from jaxops.core.op import Op
from jaxops.core.registry import callee, library
from jaxops.graph.support import missing_op
from jaxops.graph.translator import Translator
from jaxops.graphdef import translation
from jaxops.nd4j import convention
from jaxops.nd4j.encoding import Encoded
from jaxops.nd4j.methods import METHODS
from jaxops.onnx.translation import translator as onnx

_TRANSLATIONS = (
    "jaxops.nd4j.families",
    "jaxops.graphdef.families",
    "jaxops.onnx.families",
    "jaxops.graph.recipes",
)


class Meaning(NamedTuple):
    """A name's op, or else the ops that it is made of; a remark; and how ND4J encodes a call."""

    op: Op[..., Any] | None
    parts: list[Op[..., Any]]
    remark: str = ""
    takes: str = ""

    def __str__(self) -> str:
        listed = ", ".join(f"`jo.{callee(op)}`" for op in ([self.op] if self.op else self.parts))
        lead = f"{listed}." if self.op else f"Uses {listed}." if listed else ""
        return f"{lead} {self.remark}".strip()


def meanings(name: str) -> dict[str, Meaning]:
    """Return what `name` is to each owner that has it. A method need not name its class."""
    found = {f"{owner}'s {name}": table[name] for owner, table in tables().items() if name in table}
    for method, ops in METHODS.items():
        if name in (method, method.partition(".")[2]):
            found |= {f"{method} builds {op}": _in_nd4j(op) for op in ops}
    return found


def spellings() -> list[str]:
    methods = [each for method in METHODS for each in (method, method.partition(".")[2])]
    return [*(name for table in tables().values() for name in table), *methods]


@functools.cache
def tables() -> dict[str, dict[str, Meaning]]:
    def names(translator: Translator) -> list[str]:
        return sorted(
            [*translator.library, *translator.wiring, *translator.refused],
            key=lambda n: (n.lower(), n),
        )

    return dict(
        ND4J={name: _in_nd4j(name) for name in names(convention.translator)},
        TensorFlow={n: _meaning(translation.translator, n) for n in names(translation.translator)},
        ONNX={name: _meaning(onnx, name) for name in names(onnx)},
    )


def _in_nd4j(name: str) -> Meaning:
    own = _meaning(convention.translator, name)
    if main := convention.SYNONYMS.get(name):
        other = _in_nd4j(main)
        return other._replace(remark=f"The same as `{main}`. {other.remark}".strip())
    if main := convention.FORMS.get(name):
        return _in_nd4j(main)._replace(remark=f"A form of `{main}`. {own.remark}", takes=own.takes)
    return own


def _meaning(translator: Translator, name: str) -> Meaning:
    if name in translator.wiring:
        return Meaning(None, [], "Part of a loop or a conditional, in a saved graph.")
    if not (entry := translator.library.get(name)):
        return Meaning(None, [], f"Refused: {missing_op(name, translator.refused.get(name))}.")
    if isinstance(entry, Op):
        return Meaning(entry, [])
    function = entry.function if isinstance(entry, Encoded) else entry
    op = library.named[translator.framework].get(name)
    parts = sorted({part for part in _used_by(function, set()) if part.exported}, key=callee)
    remark = (inspect.getdoc(function) or "").partition("\n")[0]
    return Meaning(op, parts, remark, str(entry) if isinstance(entry, Encoded) else "")


def _used_by(thing: Any, seen: set[int]) -> Iterator[Op[..., Any]]:
    """Follow a translation's globals and closures to the ops."""
    if id(thing) in seen:
        return
    seen.add(id(thing))
    if isinstance(thing, Op):
        yield thing
    elif isinstance(thing, functools.partial):
        yield from _used_by(thing.func, seen)
    elif isinstance(thing, types.FunctionType) and thing.__module__.startswith(_TRANSLATIONS):
        names = set(_names_in(thing.__code__))
        found = [thing.__globals__.get(name) for name in names]
        modules = [m for m in found if isinstance(m, types.ModuleType) and "jaxops" in m.__name__]
        found += [getattr(module, name, None) for module in modules for name in names]
        for each in [*found, *(cell.cell_contents for cell in thing.__closure__ or ())]:
            yield from _used_by(each, seen)


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _names_in(inner)


def markdown() -> str:
    (_, nd4j), *others = tables().items()
    lines = [
        "# ND4J, SameDiff, TensorFlow and ONNX names",
        "",
        "Made by `python -m tools.renew`. `jaxops ops NAME` answers the same for one name.",
        "",
        "A name gives what its owner gives, but for the [departures](departures.md). Brackets mark",
        "what is optional. [`jo.nd4j.call`](nd4j.md) has the arguments that this page leaves out.",
        *["", "## ND4J", "", "| Name | In jaxops | Takes |", "|---|---|---|"],
        *(f"| `{name}` | {meaning} | {meaning.takes} |" for name, meaning in nd4j.items()),
        *["", "## SameDiff", "", "| Method | Builds | In jaxops |", "|---|---|---|"],
        *(
            f"| `{method}` | `{op}` | {_in_nd4j(op)} |"
            for method, ops in METHODS.items()
            for op in ops
        ),
    ]
    for owner, table in others:
        lines += ["", f"## {owner}", "", "| Name | In jaxops |", "|---|---|"]
        lines += [f"| `{name}` | {meaning} |" for name, meaning in table.items()]
    return "\n".join(lines)

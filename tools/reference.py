"""The reference pages, which have an entry for each public name, made from its docstring."""

import functools
import inspect
import re
import textwrap
from typing import Any, NamedTuple

import jaxops as jo
from jaxops.cli.ops import TITLES
from jaxops.core.op import without_types
from jaxops.core.registry import callee
from jaxops.onnx.model import OnnxGraph
from jaxops.rewriting.explanation import Explanation

PAGES = dict(
    transforms="Transforms and contexts",
    shape="Shapes and layout",
    index="Indexing and routing",
    create="Making arrays",
    math="Elementwise maths",
    reduce="Reductions and sorting",
    nn="Layers and activations",
    loss="Losses",
    linalg="Linear algebra",
    image="Images",
    random="Random draws",
    models="Saved models",
    defining="Defining and finding ops",
)
# The page of each name that is no op. A family's ops go on the page of its name.
_OTHERS = dict(
    transforms="accelerate prefer checked unchecked",
    index="group_by dispatch combine RoutingPlan",
    linalg="einsum",
    models="""load_onnx load_graphdef load_samediff read_nd4j_array Graph UnsupportedOpError
        onnx.translates graphdef.translates nd4j.translates nd4j.call nd4j.Call""",
    defining="op Op Requirement testing.check_op get_op list_ops NoOpNameFoundError",
)
_RETURNED = dict(transforms=[Explanation], models=[OnnxGraph])  # users meet these, but import none
_INTRODUCTION = """# Reference

Each entry is a docstring, so `help(jo.conv)` and `jaxops ops conv` show the same text.

- The examples assume `import jax, jax.numpy as jnp, numpy as np` and `import jaxops as jo`.
- In a gradient's formula, `g` is the cotangent: the gradient that arrives for the result. Only
  arrays of floats or complex numbers have a gradient. One that was broadcast gets the sum over its
  copies.
- An array may be a JAX array, a NumPy array, a list or a number. Axes and options are static.
- A *bad value* is an element that an op refuses, such as an index out of range.
  [Bad input](../using-ops.md#bad-input) says what it gives under `jit`, and lists the errors that
  all ops share.
- A few ops exist for saved models and have no name in `jaxops`. Their entries show how `get_op`
  finds them.
"""


class Entry(NamedTuple):
    """`path` is where `thing` is defined, and `call` is how a user reaches it."""

    name: str
    call: str
    path: str
    thing: Any
    level: int = 2

    @property
    def heading(self) -> str:
        return f"{'class ' * isinstance(self.thing, type)}`{self.name}`"


def file_of(page: str) -> str:
    return "indexing.md" if page == "index" else f"{page}.md"  # a site reserves `index`


def entries(page: str) -> list[Entry]:
    ops = [op for op in jo.list_ops() if op.family == page]
    named = [(callee(op) if op.exported else op.name, f"jo.{callee(op)}", op) for op in ops]
    for name in _OTHERS.get(page, "").split():
        named.append((name, f"jo.{name}", functools.reduce(getattr, name.split("."), jo)))
    named += [(cls.__name__, cls.__name__, cls) for cls in _RETURNED.get(page, [])]
    found = []
    for name, call, thing in sorted(named) if ops else named:
        found.append(Entry(name, call, f"{thing.__module__}.{thing.__qualname__}", thing))
        found += _members(found[-1]) if isinstance(thing, type) else []
    return found


def _members(cls: Entry) -> list[Entry]:
    own, kinds = cls.name.rpartition(".")[2], (property, functools.cached_property)
    return [
        Entry(f"{own}.{name}", f"{own.lower()}.{name}", f"{cls.path}.{name}", member, 3)
        for name, member in vars(cls.thing).items()
        if name[0] != "_" and (inspect.isfunction(member) or isinstance(member, kinds))
    ]


def split_docstring(thing: Any) -> tuple[str, dict[str, str]]:
    """Return the opening text of a Google-style docstring, and its sections by title."""
    text, *parts = re.split(r"\n\n([A-Z]\w+):\n", inspect.getdoc(thing))
    return text, dict(zip(parts[::2], map(textwrap.dedent, parts[1::2]), strict=True))


def parameters_of(thing: Any) -> str:
    return re.sub(r"<class '(.*?)'>", r"\1", str(without_types(inspect.signature(thing))))


def as_markdown(entry: Entry) -> str:
    """Turn the sections of a docstring into lists and paragraphs."""
    text, sections = split_docstring(entry.thing)
    parts = [text]
    for title, body in sections.items():
        if title == "Examples":
            parts.append(f"```pycon\n{body}\n```")
        elif title in ("Returns", "Gradient"):
            parts.append(f"**{title}.** {' '.join(body.split())}")
        else:
            items = re.sub(r"(?m)^([\w*]+):", r"- `\1`:", re.sub(r"\n +", " ", body))
            parts.append(f"**{title.replace('Args', 'Parameters')}**\n\n{items}")
    return "\n\n".join(parts)


def page(name: str, render: Any = as_markdown) -> str:
    parts = [f"# {PAGES[name]}", "[The reference's first page](README.md) has the conventions."]
    for entry in entries(name):
        parts += [f"{'#' * entry.level} {entry.heading}", _signature(entry), render(entry)]
        parts.append(_foreign_names(entry.thing))
    return "\n\n".join(filter(None, parts)) + "\n"


def _signature(entry: Entry) -> str:
    if isinstance(entry.thing, type) or not callable(entry.thing):
        return ""
    parameters = re.sub(r"(?<=\()self(, )?", "", parameters_of(entry.thing))
    lines = textwrap.fill(entry.call + parameters, 88, subsequent_indent="    ")
    return f"```text\n{lines}\n```"


def _foreign_names(thing: Any) -> str:
    names = {TITLES[f]: thing.names_in(f) for f in TITLES} if isinstance(thing, jo.Op) else {}
    return " ".join(f"In {title}: `{'`, `'.join(own)}`." for title, own in names.items() if own)


def index() -> str:
    lines = [_INTRODUCTION.rstrip()]
    for name, title in PAGES.items():
        lines += ["", f"## [{title}]({file_of(name)})", "", "| Name | Does |", "|---|---|"]
        for entry in (each for each in entries(name) if each.level == 2):
            anchor = re.sub(r"[`.]", "", entry.heading).replace(" ", "-").lower()
            summary = inspect.getdoc(entry.thing).partition("\n")[0].replace("|", "\\|")
            lines.append(f"| [`{entry.name}`]({file_of(name)}#{anchor}) | {summary} |")
    return "\n".join([*lines, ""])

"""That each public name has an entry in the reference, and that an op's entry is whole and true."""

import builtins
import inspect
import pydoc
import re

import pytest

import jaxops as jo
from tests.cases import REFUSALS
from tools import reference

ENTRIES = [entry for page in reference.PAGES for entry in reference.entries(page)]
each_op = pytest.mark.parametrize("op", jo.list_ops(), ids=lambda op: op.name)


def items(section):
    return re.findall(r"(?m)^\**(\w+): ", section)


def test_every_public_name_has_an_entry():
    things = [getattr(jo, name) for name in jo.__all__]
    modules = list(filter(inspect.ismodule, things))
    things += [getattr(module, name) for module in modules for name in module.__all__]
    documented = [entry.thing for entry in ENTRIES]
    assert [each for each in things if each not in documented + modules] == []


def test_every_function_describes_its_parameters_in_order():
    for entry in ENTRIES:
        if entry.level == 2 and not isinstance(entry.thing, type):
            _, sections = reference.split_docstring(entry.thing)
            described = items(sections.get("Args", ""))
            assert described == [*inspect.signature(entry.thing).parameters], entry.name


@each_op
def test_an_op_has_every_section_and_names_the_errors_that_it_raises(op):
    _, found = reference.split_docstring(op)
    assert [*found] == ["Args", "Returns", "Gradient", "Raises", "Examples"]
    named = [getattr(builtins, name) for name in re.findall(r"\w+Error", found["Raises"])]
    for refusal in (each for each in REFUSALS if each.op is op):
        assert any(issubclass(error, refusal.error) for error in named), refusal.pattern


def test_help_shows_the_call_and_the_docstring_alone():
    text = pydoc.render_doc(jo.conv, renderer=pydoc.plaintext)
    assert "kernel: `[*window" in text and re.search(r"conv\(\s*x,\s+kernel,\s+strides=1,", text)
    assert not re.search("typing|_src|backward", text)

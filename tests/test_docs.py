import doctest
import re
from pathlib import Path

import pytest

from tools import renew

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_examples_run_and_print_what_they_show(page, doctest_namespace, monkeypatch):
    monkeypatch.chdir(ROOT)
    text = page.read_text()
    names = {"__name__": "example"} | ({} if page.name == "README.md" else doctest_namespace)
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, names)
    examples = doctest.DocTestParser().get_doctest(text, names, page.name, str(page), 0)
    assert doctest.DocTestRunner(optionflags=FLAGS).run(examples).failed == 0


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("path", renew.MADE)
def test_what_is_made_from_the_ops_is_current(path):
    assert (ROOT / path).read_text() == renew.MADE[path](), "run: python -m tools.renew"


def test_the_architecture_page_quotes_the_source():
    source = "".join(path.read_text() for path in (ROOT / "jaxops").rglob("*.py"))
    blocks = re.findall(r"```py\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL)
    lines = [line for block in blocks for line in block.splitlines() if not line.startswith("@op(")]
    assert lines and [line for line in lines if line not in source] == []

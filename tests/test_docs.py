import doctest
import re
import types
from pathlib import Path

import numpy as np
import pytest
from onnxruntime import InferenceSession

from tests.helpers import compilations
from tools import renew

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
FINE_TUNING = ROOT / "docs/fine-tuning.md"
# The examples in the reference run as docstrings.
QUICK = [page for page in PAGES if page != FINE_TUNING and page.parent.name != "reference"]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run(page, names):
    text, names = page.read_text(), {"__name__": "example"} | names
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, names)
    examples = doctest.DocTestParser().get_doctest(text, names, page.name, str(page), 0)
    assert doctest.DocTestRunner(optionflags=FLAGS).run(examples).failed == 0
    return names


@pytest.mark.parametrize("page", QUICK, ids=lambda page: page.name)
def test_examples_run_and_print_what_they_show(
    page, doctest_namespace, example_folder, monkeypatch
):
    monkeypatch.chdir(example_folder)
    run(page, {} if page.name == "README.md" else doctest_namespace)


@pytest.mark.pytorch
@pytest.mark.filterwarnings("ignore", "error:.*onnx. (params|the file)")  # PyTorch has many
def test_the_fine_tuning_page_runs_and_generates_as_pytorch_does(tmp_path, monkeypatch):
    torch = pytest.importorskip("torch", reason="no pytorch extra")
    monkeypatch.chdir(tmp_path)
    page = types.SimpleNamespace(**run(FINE_TUNING, {}))
    wanted = page.model.generate(torch.tensor([[30, 5, 61]]), max_length=20, do_sample=False)[0]
    with compilations() as compiled:
        assert page.generate(page.tuned, [30, 5, 61], len(wanted)) == wanted.tolist()
    assert not compiled and len(wanted) > 6
    (logits,) = InferenceSession("lora.onnx").run(None, {"input_ids": page.tokens})
    ours = page.f(page.merged(page.pairs, page.tuned), {"input_ids": page.tokens})["logits"]
    np.testing.assert_allclose(ours, logits, atol=1e-4)


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("path", renew.MADE)
def test_what_is_made_from_the_ops_is_current(path):
    assert (ROOT / path).read_text() == renew.MADE[path](), "run: python -m tools.renew"


def test_the_architecture_page_quotes_the_source():
    source = "".join(path.read_text() for path in (ROOT / "jaxops").rglob("*.py"))
    blocks = re.findall(r"```py\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL)
    lines = [line for block in blocks for line in block.splitlines() if not line.startswith("@op(")]
    assert lines and [line for line in lines if line not in source] == []

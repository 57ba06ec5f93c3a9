import pytest

import jaxops as jo


@pytest.fixture
def load(tmp_path):
    """Load a text GraphDef from its nodes."""

    def load(*nodes, **options):
        (path := tmp_path / "model.pbtxt").write_text("".join(nodes))
        return jo.load_graphdef(path, **options)

    return load

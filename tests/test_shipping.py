import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.shipping

ROOT = Path(__file__).parent.parent


def run(*command, cwd):
    done = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_saved_with_its_pictures_and_runs(path, tmp_path):
    cells = json.loads(path.read_text())["cells"]
    assert any("image/png" in out.get("data", {}) for c in cells for out in c.get("outputs", []))
    run(Path(sys.executable).with_name("jupyter-execute"), path, cwd=tmp_path)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_command_works_when_installed_outside_the_checkout(source, tmp_path):
    from skimage import data

    project, environment = tmp_path / "project", tmp_path / "environment"
    shutil.copytree(ROOT, project, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", project, cwd=tmp_path)
        (requirement,) = tmp_path.glob("jaxops-*.whl")
    else:
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for step in ["init"], ["add", "."], ["commit", "-m", "Copy"]:
            run(*git, *step, cwd=project)
        requirement = f"git+{project.as_uri()}"
    run(sys.executable, "-m", "venv", environment, cwd=tmp_path)
    scripts = environment / ("Scripts" if os.name == "nt" else "bin")
    run(scripts / "pip", "install", requirement, cwd=tmp_path)
    shutil.rmtree(project)

    np.save(tmp_path / "cat.npy", data.chelsea())
    assert "gradient check: passed" in run(scripts / "jaxops", "demo", "cat.npy", cwd=tmp_path)
    assert "rollaxis" in run(scripts / "jaxops", "ops", cwd=tmp_path)
    assert list(environment.rglob("jaxops/py.typed"))

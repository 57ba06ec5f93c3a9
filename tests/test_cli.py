import re
from pathlib import Path

import numpy as np
import pytest

import jaxops as jo
from jaxops.cli import images, main


def run(capsys, *argv):
    status = main([str(word) for word in argv])
    return status, *capsys.readouterr()


def assert_recovered(status, out, err):
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", out)]
    assert (status, err) == (0, "")
    assert losses[-1] <= 1e-9 * losses[0]
    assert float(re.search(r"pixel error: (\S+)", out)[1]) < 1e-5
    assert "device: " in out
    assert "gradient check: passed" in out


def test_demo_on_the_built_in_image(capsys):
    assert_recovered(*run(capsys, "demo"))


PIXELS = np.random.default_rng(0).integers(0, 256, (6, 5, 3))


@pytest.mark.parametrize(
    "image",
    [
        PIXELS.astype(np.uint8),
        np.asfortranarray(PIXELS.astype(">u2")),
        PIXELS[..., 0] / 255,
        PIXELS[..., 0] > 100,
        np.zeros((1, 1)),
    ],
)
def test_demo_on_images_as_people_save_them(capsys, tmp_path, image):
    np.save(tmp_path / "image.npy", image)
    assert_recovered(*run(capsys, "demo", tmp_path / "image.npy"))


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.write_bytes(b""), "not an array written by numpy.save"),
        (lambda path: path.write_bytes(b"\x89PNG\r\n\x1a\n" * 9), "not an array written by"),
        (lambda path: np.save(path, np.array([[{}]])), "not an array written by numpy.save"),
        (lambda path: np.save(path, np.zeros(4)), r"holds float64\[4\]"),
        (lambda path: np.save(path, np.zeros((0, 4))), r"holds float64\[0, 4\]"),
        (lambda path: np.save(path, np.array([["a"]])), "an image is real numbers"),
        (lambda path: np.save(path, np.array([[np.nan]])), "NaN or infinite"),
        (lambda path: np.save(path, np.zeros((11, 10))), "110 values; the demo takes 100"),
    ],
)
def test_demo_refuses_other_files_in_one_line(capsys, tmp_path, monkeypatch, write, message):
    monkeypatch.setattr(images, "MOST_VALUES", 100)
    write(tmp_path / "image.npy")
    status, out, err = run(capsys, "demo", tmp_path / "image.npy")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert "image.npy" in err
    assert re.search(message, err)


def test_ops_lists_every_op(capsys):
    _, out, _ = run(capsys, "ops")
    assert [line.split()[0] for line in out.splitlines()] == [op.name for op in jo.list_ops()]


@pytest.mark.parametrize("name", ["reverse", "reverse_v2", "ReverseV2"])
def test_ops_describes_one_by_any_of_its_names(capsys, name):
    _, out, _ = run(capsys, "ops", name)
    assert out.startswith("reverse(x, axis=None)")
    assert re.search("TensorFlow: +Reverse, ReverseV2", out)


def test_ops_suggests_a_near_name(capsys):
    status, _, err = run(capsys, "ops", "rolaxis")
    assert status == 1
    assert "did you mean 'rollaxis'" in err


MODEL = Path(__file__).parent.parent / "notebooks/digits.fb"


def test_inspect(capsys):
    assert main(["inspect", str(MODEL)]) == 0
    out = capsys.readouterr().out
    for part in (
        "in: float32[?, 64]",
        "outputs\n  out\n",
        "(810 values)",
        "conv2d: 1",
        "rted\n  none",
    ):
        assert part in out


def test_run_reads_either_kind_of_array(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = jo.read_nd4j_array(MODEL.with_suffix(".bin"))
    np.save("x=1.npy", np.asfortranarray(x, ">f8"))
    graph = jo.load_samediff(MODEL)
    expected = graph.function("out")(graph.params, {"in": x})["out"]
    for file in MODEL.with_suffix(".bin"), "x=1.npy":
        assert main(["run", str(MODEL), "--feed", f"in={file}", "--output", "out"]) == 0
        with np.load("outputs.npz") as saved:
            np.testing.assert_allclose(saved["out"], expected, 1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "feeds lacks 'in'"),
        (["--feed", "in"], "NAME=FILE"),
        (["--feed", "inn=x.npy"], "did you mean 'in'"),
        (["--feed", "in=gone.npy"], "gone.npy"),
        (["--feed", "in=objects.npy"], "objects.npy: "),
        (["--feed", "in=x.npy", "--save", "x.npy"], "would overwrite"),
        (["--feed", "in=x.npy"], "node 'reshape' (reshape)"),
    ],
)
def test_run_gives_one_clear_error(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.zeros(3))
    np.save("objects.npy", np.array([{}]))
    assert main(["run", str(MODEL), *arguments]) == 1
    assert message in capsys.readouterr().err
    assert not Path("outputs.npz").exists()

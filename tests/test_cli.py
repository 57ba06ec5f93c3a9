import importlib.metadata
import re
from pathlib import Path

import numpy as np
import pytest

import jaxops as jo
from jaxops.cli import images, main, names
from jaxops.nd4j.methods import METHODS
from tests.graph.writing import node, placeholder
from tests.onnx.building import Node
from tests.onnx.test_structure import with_data_in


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


def test_the_version_is_the_installed_one(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"jaxops {importlib.metadata.version('jaxops')}\n"


@pytest.mark.thorough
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
@pytest.mark.thorough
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


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("amax", "ND4J's amax: Uses `jo.max`. Of the magnitudes."),
        ("lrn", "Takes inputs: x; iargs: radius; targs: bias, alpha, beta"),
        ("SDMath.matrixDeterminant", "builds matrix_determinant: `jo.linalg.det`"),
        ("logSumExp", "logsumexp(x, axis=None"),
        ("MatrixBandPart", "TensorFlow's MatrixBandPart: Uses `jo.tril`, `jo.triu`."),
        ("linalg.solve", "linalg.solve(a, b)"),
        ("set_seed", "no global generator"),
    ],
)
def test_ops_answers_for_any_spelling(capsys, name, answer):
    assert answer in run(capsys, "ops", name)[1]


def test_every_name_has_an_answer():
    tables = names.tables().values()
    assert [name for table in tables for name in table if not str(table[name])] == []
    built = {op for ops in METHODS.values() for op in ops}
    assert built - names.tables()["ND4J"].keys() == set()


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


def test_run_replaces_only_earlier_outputs_and_only_whole(capsys, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.chdir(tmp_path)
    Path("m.onnx").write_bytes(with_data_in("w.npz").SerializeToString())
    Path("other.onnx").write_bytes(Path("m.onnx").read_bytes())
    Path("link.npz").symlink_to("other.onnx")
    np.float32([1, 2, 3]).tofile("w.npz")
    np.save("x.npy", np.float32([[1, 1, 1]]))
    words = "run", "m.onnx", "--feed", "x=x.npy"
    assert "replacing" not in run(capsys, *words)[1]
    assert "replacing the earlier file" in run(capsys, *words)[1]
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for name in "m.onnx", "w.npz", "x.npy", "other.onnx", "link.npz":
        assert_one_line(run(capsys, *words, "--save", name), "would overwrite")
    monkeypatch.setattr("os.fsync", full)
    assert_one_line(run(capsys, *words), "No space left")
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_an_onnx_model_is_inspected_and_run_from_a_seed(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    draw = Node("RandomUniformLike", 13, np.zeros(50, np.float32), low=2.0, high=3.0)
    Path("m.onnx").write_bytes(draw.model().SerializeToString())
    np.save("x.npy", draw.feeds["x0"])
    assert "x0: float32[50]" in run(capsys, "inspect", "m.onnx")[1]
    command = "run", "m.onnx", "--feed", "x0=x.npy"
    assert "--seed" in run(capsys, *command)[2]
    draws = []
    for seed in 1, 1, 2:
        assert run(capsys, *command, "--seed", seed)[0] == 0
        with np.load("outputs.npz") as saved:
            draws.append(saved["y0"].tolist())
    assert draws[0] == draws[1] != draws[2] and 2 <= min(draws[0]) < max(draws[0]) < 3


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


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.ones((2, 2), np.float32))
    return tmp_path


def run_graph(capsys, *nodes):
    Path("m.pbtxt").write_text(placeholder("x") + "".join(nodes))
    return run(capsys, "run", "m.pbtxt", "--feed", "x=x.npy")


def assert_one_line(result, *parts):
    status, out, err = result
    assert (status, out) == (1, "")
    assert err.endswith("\n") and err[:-1].isprintable()
    assert all(part in err for part in parts), err


@pytest.mark.parametrize("code", [r"\033[31m", r"\n", r"\302\233", r"\r"])
def test_no_text_from_a_file_is_a_control_code(capsys, folder, code):
    for bad in (
        node("y", f"{code}Odd", "x"),
        node("y", "Neg", f"{code}x"),
        node("y", "Neg", "x") * 2,
    ):
        assert_one_line(run_graph(capsys, bad), "m.pbtxt")
    status, out, _ = run_graph(capsys, node(f"{code}y", "Neg", "x"))
    assert status == 0
    assert [line.isprintable() for line in out.split("\n")] == [True] * 3


@pytest.mark.parametrize("name", ["../../y", "/y", "a/../../y", r"..\\y", "C:/y", r"y\000z"])
def test_no_member_unpacks_outside_its_folder(capsys, folder, name):
    assert_one_line(run_graph(capsys, node(name, "Neg", "x")), "m.pbtxt", "outside the archive")
    assert not Path("outputs.npz").exists()


def test_a_name_with_slashes_is_kept(capsys, folder):
    assert run_graph(capsys, node("dense/..y", "Neg", "x"))[0] == 0
    with np.load("outputs.npz") as saved:
        assert saved["dense/..y"].tolist() == [[-1, -1]] * 2


def test_any_damage_to_an_array_gives_one_line_that_names_it(capsys, folder, monkeypatch):
    monkeypatch.setattr(images, "MOST_VALUES", 0)  # so that the demo stops after reading
    sound, refused = Path("x.npy").read_bytes(), 0
    for i in range(sound.index(b"}") + 1):
        for byte in b" \\(":
            Path("x.npy").write_bytes(sound[:i] + bytes([byte]) + sound[i + 1 :])
            assert_one_line(run(capsys, "demo", "x.npy"), "x.npy")
            if (result := run_graph(capsys, node("y", "Neg", "x")))[0]:
                assert_one_line(result, "x.npy")
                refused += 1
    assert refused > 150


@pytest.mark.parametrize(
    ("name", "data", "read_as"),
    [
        ("m.pbtxt", placeholder("x").encode("utf-16"), "UTF-8 text, because its suffix is .pbtxt"),
        ("m.pb", placeholder("x").encode(), "binary, because its suffix is not .pbtxt"),
        ("m.pb", b"\x08\x09", "binary, because its suffix is not .pbtxt"),
        ("m.ort", b"\x08\x09\x12\x04test:\x03\x12\x01g", "SameDiff: its suffix is not .pb"),
        ("m.onnx", placeholder("x").encode(), "binary"),
    ],
)
def test_a_sound_file_of_another_format_is_told_how_it_was_read(
    capsys, folder, name, data, read_as
):
    Path(name).write_bytes(data)
    assert_one_line(result := run(capsys, "inspect", name), name, read_as, "another format")
    assert "corrupt" not in result[2]

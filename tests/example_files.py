"""The model files that examples in the docs open, as a reader would open their own."""

import shutil
from pathlib import Path

import onnx

import jaxops as jo

_ONNX = """<ir_version: 9, opset_import: ["": 20]>
model (float[batch, 64] x) => (float[batch, 10] y) <float[64, 10] w = {%s}> { y = MatMul(x, w) }"""
_GRAPHDEF = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
       attr { key: "shape" value { shape { dim { size: -1 } dim { size: 64 } } } } }
node { name: "w" op: "Const" attr { key: "value" value { tensor {
       dtype: DT_FLOAT tensor_shape { dim { size: 64 } dim { size: 10 } } float_val: [%s] } } } }
node { name: "y" op: "MatMul" input: ["x", "w"] }"""


def write(folder):
    weights = ", ".join(str(n * n % 97 / 97) for n in range(640))
    onnx.save(onnx.parser.parse_model(_ONNX % weights), folder / "model.onnx")
    (folder / "frozen.pbtxt").write_text(_GRAPHDEF % weights)
    jo.load_graphdef(folder / "frozen.pbtxt").save(folder / "frozen.pb", {})
    (folder / "notebooks").mkdir()
    for path in Path(__file__).parent.parent.glob("notebooks/digits.*"):
        shutil.copy(path, folder / "notebooks")

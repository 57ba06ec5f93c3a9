"""Driving the real ND4J through JPype. It needs Java and Maven, which fetches the jars."""

import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import jpype
import numpy as np

VERSION = "1.0.0-M2.1"
JARS = Path(__file__).with_name("jars")

TYPES = dict(
    bool="BOOL", int8="BYTE", int16="SHORT", int32="INT", int64="LONG", uint8="UBYTE",
    uint16="UINT16", uint32="UINT32", uint64="UINT64", float16="HALF", bfloat16="BFLOAT16",
    float32="FLOAT", float64="DOUBLE",
)  # fmt: skip


@functools.cache
def java(name: str) -> Any:
    """Return the class `org.nd4j.<name>`."""
    if not jpype.isJVMStarted():
        if not JARS.exists():
            fetch = ["mvn", "-q", "dependency:copy-dependencies", f"-DoutputDirectory={JARS}"]
            subprocess.run(fetch, cwd=JARS.parent, check=True, stdout=sys.stderr)
        os.environ.setdefault("OMP_NUM_THREADS", str(os.cpu_count()))
        crash_log = f"-XX:ErrorFile={tempfile.gettempdir()}/nd4j_crash_%p.log"
        jpype.startJVM(crash_log, classpath=[f"{JARS}/*"], convertStrings=True)
        system = jpype.JClass("java.lang.System")
        system.setOut(system.err)  # ND4J prints as it differentiates
    return jpype.JClass(f"org.nd4j.{name}")


def nd4j() -> Any:
    return java("linalg.factory.Nd4j")


def data_type(dtype: Any) -> Any:
    return java("linalg.api.buffer.DataType").valueOf(TYPES[np.dtype(dtype).name])


def longs(values: Sequence[int]) -> Any:
    return jpype.JLong[:](list(values))


def to_nd4j(x: Any) -> Any:
    x = np.asarray(x)
    own_type = data_type(x.dtype)
    if not x.size:
        return nd4j().create(own_type, longs(x.shape))
    is_float = jnp.issubdtype(x.dtype, jnp.floating)
    flat = jpype.JArray.of(x.astype(np.float64 if is_float else np.int64).ravel())
    return nd4j().createFromArray(flat).castTo(own_type).reshape(longs(x.shape))


def to_numpy(x: Any) -> np.ndarray:
    dtype = jnp.dtype(next(name for name, own in TYPES.items() if own == x.dataType().name()))
    if x.isEmpty():
        return np.empty(tuple(x.shape()) or 0, dtype)
    if jnp.issubdtype(dtype, jnp.floating):
        flat = x.castTo(data_type(np.float64)).dup("c").data().asDouble()
    else:
        flat = x.castTo(data_type(np.int64)).dup("c").data().asLong()
    return np.array(flat).astype(dtype).reshape(tuple(x.shape()))


def custom_op(
    name: str,
    inputs: Sequence[Any],
    iargs: Sequence[int] = (),
    targs: Sequence[float] = (),
    bargs: Sequence[bool] = (),
) -> Any:
    """Return a native op on ND4J arrays, in the encoding that `jaxops.nd4j.call` takes."""
    op = java("linalg.api.ops.DynamicCustomOp").builder(name).build()
    op.addInputArgument(java("linalg.api.ndarray.INDArray")[:](list(inputs)))
    op.addIArgument(longs(iargs))
    op.addTArgument(jpype.JDouble[:](list(targs)))
    op.addBArgument(jpype.JBoolean[:](list(bargs)))
    return op

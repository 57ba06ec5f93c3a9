"""Write `jaxops/nd4j/methods.py`, by reading which op each of SameDiff's methods constructs."""

import re
import subprocess
import textwrap
from pathlib import Path

from benchmarks.peers import jvm

OWNERS = "SDBaseOps SDMath SDNN SDCNN SDRNN SDLoss SDLinalg SDImage SDRandom SDBitwise"
HEAD = '''\
"""What SameDiff's methods build. Made by `python -m tools.recording.samediff_names`."""

# A method that builds the op of its own name stands alone.
_BUILDS = dict(
'''
TAIL = """)

METHODS = {
    f"{owner}.{method}": (ops or method).split(",")
    for owner, entries in _BUILDS.items()
    for method, _, ops in (entry.partition(":") for entry in entries.split())
}
"""


def built_by(owner):
    jvm.nd4j()  # which fetches the jars
    command = "javap", "-c", "-cp", f"{jvm.JARS}/*", f"org.nd4j.autodiff.samediff.ops.{owner}"
    code, built = subprocess.check_output(command, text=True), {}
    for body in code.split("\n  public ")[2:]:
        paths = re.findall(r"new .*// class org/nd4j/(linalg/api/ops/\S+)", body)
        names = {str(jvm.java(path.replace("/", "."))().opName()) for path in paths}
        names = {"legacy_dropout" if name == "dropout" else name for name in names}
        built.setdefault(re.search(r"(\w+)\(", body)[1], set()).update(names)
    return [m if ops == {m} else f"{m}:{','.join(sorted(ops))}" for m, ops in sorted(built.items())]


if __name__ == "__main__":
    lines = {owner: textwrap.fill(" ".join(built_by(owner)), 92) for owner in OWNERS.split()}
    table = "".join(
        f'    {owner}="""\n{textwrap.indent(text, " " * 8)}\n    """,\n'
        for owner, text in lines.items()
    )
    (Path(__file__).parents[2] / "jaxops/nd4j/methods.py").write_text(HEAD + table + TAIL)

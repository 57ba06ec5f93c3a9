"""Why an op can be slower than plain JAX, for the rows of the benchmark in which it is."""

import re

SLOWER = 0.9  # the ratio below which a row gives its reason

_REASONS = {
    "log_softmax": "A second sum in each pass keeps the digits of a probability near 1",
}
_BY_OP = {op: reason for ops, reason in _REASONS.items() for op in ops.split()}


def bought_by(work: str) -> str:
    """Return the reason for the op that a row's title starts with, if there is one."""
    name = re.search(r"`([\w.]+)`", work)
    return _BY_OP.get(name[1] if name else work.split()[0], "")

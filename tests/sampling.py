"""Which tests the README's command runs, which are `thorough`, and which CI leaves out too."""

import zlib

import pytest

SLOW_TO_COMPILE = set(
    """lstm gru ctc_loss ctc_beam_search gammainc gammaincc betainc zeta gamma binomial poisson
    truncated_normal det clip_by_global_norm crop_and_resize""".split()  # noqa: SIM905
)


def _is_one_in(name, n):
    """Choose by the name alone, so that adding an op changes nothing for the others."""
    return zlib.crc32(name.encode()) % n == 0


def is_sampled(name, one_in):
    return name not in SLOW_TO_COMPILE and _is_one_in(name, one_in)


def thorough(*values, unless=False, id=None):
    return pytest.param(*values, id=id, marks=() if unless else pytest.mark.thorough)


def sampled(calls, one_in=0, always=(), in_ci=None, turn=""):
    """Sample the first call of about one op `one_in`, and of each in `always`.

    CI runs every call, or else the first of about one op `in_ci`. Each `turn` draws other ops.
    """
    first = {call.op: call for call in reversed(calls)}

    def marks(call):
        name, is_first = call.op.name, call is first[call.op]
        if is_first and (call.op in always or (one_in and is_sampled(name, one_in))):
            return ()
        is_run = in_ci is None or (is_first and _is_one_in(f"{turn} {name}", in_ci))
        return [pytest.mark.thorough, *[pytest.mark.exhaustive] * (not is_run)]

    return [pytest.param(call, id=call.op.name, marks=marks(call)) for call in calls]

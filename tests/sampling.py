"""Which tests the README's command runs. The rest are marked `thorough`, and CI runs them all."""

import zlib

import pytest

SLOW_TO_COMPILE = {"lstm", "gru", "ctc_loss"}


def is_sampled(name, one_in):
    """Choose by the name alone, so that adding an op changes nothing for the others."""
    return name not in SLOW_TO_COMPILE and zlib.crc32(name.encode()) % one_in == 0


def thorough(*values, unless=False, id=None):
    return pytest.param(*values, id=id, marks=() if unless else pytest.mark.thorough)


def sampled(calls, one_in, always=()):
    """Sample the first call of about one op `one_in`, and of each in `always`."""
    first = {call.op: call for call in reversed(calls)}
    chosen = [call for op, call in first.items() if op in always or is_sampled(op.name, one_in)]
    return [thorough(call, unless=call in chosen, id=call.op.name) for call in calls]

"""Which tests the README's command runs. CI runs them all."""

import zlib

import pytest


def sampled(calls, one_in, always=()):
    """Return the calls as parameters, all but a sample marked `thorough`.

    The sample is the first call of about one op `one_in`, and of those in `always`. It goes by an
    op's name, so that adding an op changes nothing for the rest.
    """
    first = {call.op: call for call in reversed(calls)}

    def marks(call):
        is_chosen = call.op in always or zlib.crc32(call.op.name.encode()) % one_in == 0
        return () if is_chosen and first[call.op] is call else pytest.mark.thorough

    return [pytest.param(call, id=call.op.name, marks=marks(call)) for call in calls]

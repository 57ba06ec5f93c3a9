"""Which tests the README's command runs, which are `thorough`, and which take turns in CI."""

import hashlib
import os
import shutil
import subprocess
import zlib

import pytest

SLOW_TO_COMPILE = set(
    """lstm gru ctc_loss ctc_beam_search gammainc gammaincc betainc zeta gamma binomial poisson
    truncated_normal det clip_by_global_norm crop_and_resize selective_scan""".split()  # noqa: SIM905
)


def _head():
    if not (os.path.exists(".git") and shutil.which("git")):
        return "none"
    return subprocess.run(
        ["git", "rev-parse", "HEAD"], capture_output=True, text=True
    ).stdout.strip()


COMMIT = os.environ.get("JAXOPS_TEST_COMMIT") or _head()


def has_its_turn(test, one_in):
    """Each commit draws its own sample, so that every test is run sooner or later."""
    return int(hashlib.sha256(f"{COMMIT} {test} {one_in}".encode()).hexdigest(), 16) % one_in == 0


def rotating(one_in):
    """Mark a thorough test that CI runs for one commit in so many."""
    return pytest.mark.rotating(one_in)


def is_sampled(name, one_in):
    """Choose by the name alone, so that the README's command always runs the same tests."""
    return name not in SLOW_TO_COMPILE and zlib.crc32(name.encode()) % one_in == 0


def thorough(*values, unless=False, id=None):
    return pytest.param(*values, id=id, marks=() if unless else pytest.mark.thorough)


def sampled(calls, one_in=0, always=(), in_ci=1):
    """The README's command runs the first call of about one op `one_in`, and of each in `always`.

    Of the others, CI runs one `in_ci`.
    """
    first = {call.op: call for call in reversed(calls)}

    def marks(call):
        is_chosen = call.op in always or (one_in and is_sampled(call.op.name, one_in))
        return () if is_chosen and call is first[call.op] else rotating(in_ci)

    return [pytest.param(call, id=call.op.name, marks=marks(call)) for call in calls]

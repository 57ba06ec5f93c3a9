"""Running another platform's formulations on this one."""

import contextlib
import dataclasses
from unittest import mock

import jax.numpy as jnp
import numpy as np
from jax import lax

import jaxops as jo
from jaxops.core import dispatcher
from jaxops.core.compat import default_platform


def imitate(platform):
    """From now on, take that platform's branches, and divide float32 as roughly as it does."""

    def on_that_platform(*args, default, **by_platform):
        return by_platform.get(platform, default)(*args)

    def roughly(x, y, divide=lax.div_p.bind):
        if jnp.result_type(x) != np.float32:
            return divide(x, y)
        # The real one also rescales a huge divisor, whose reciprocal would underflow.
        scale = lax.select(abs(y) > 2.0**126, lax.full_like(y, 0.25), lax.full_like(y, 1))
        return lax.mul(lax.mul(x, scale), lax.integer_pow(lax.mul(y, scale), -1))

    lax.platform_dependent, lax.div_p.bind = on_that_platform, roughly


@contextlib.contextmanager
def forcing(name):
    """Prefer an implementation, even one that is for another platform."""
    with contextlib.ExitStack() as stack:
        for function in dispatcher.DISPATCHED:
            anywhere = {
                declared: (dataclasses.replace(own, platforms=None), body)
                for declared, (own, body) in function.implementations.items()
                if own.name == name and not own.runs_on(default_platform())
            }
            stack.enter_context(mock.patch.dict(function.implementations, anywhere))
        with jo.prefer(name):
            yield

import inspect

import numpy as np


class Call:
    def __init__(self, op, *args, **kwargs):
        self.op, self.args, self.kwargs = op, args, kwargs

    def split(self):
        """Return the op as a function of a dict of its arrays, and that dict."""
        arguments = inspect.signature(self.op).bind(*self.args, **self.kwargs).arguments
        arrays = {
            name: value
            for name, value in arguments.items()
            if name in self.op.arrays and value is not None
        }
        return lambda arrays: self.op(**arguments | arrays), arrays


class Case(Call):
    """A good call, and a reference that takes the same arguments.

    The sweep draws new values for the arrays, but for those that are `fixed`: the op would refuse
    most. It keeps the `positive` ones above zero.
    """

    def __init__(self, op, reference, *args, derivatives=2, fixed="", positive="", **kwargs):
        super().__init__(op, *args, **kwargs)
        self.reference, self.derivatives = reference, derivatives
        self.fixed, self.positive = fixed.split(), positive.split()


class Refusal(Call):
    """A call with a bad shape, dtype or attribute, and a pattern for its message."""

    def __init__(self, op, error, pattern, *args, **kwargs):
        super().__init__(op, *args, **kwargs)
        self.error, self.pattern = error, pattern


class BadValue(Refusal):
    """A call with a bad value in an array."""

    def __init__(self, op, pattern, *args, **kwargs):
        super().__init__(op, ValueError, pattern, *args, **kwargs)


def normal(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(dtype)


def ints(values):
    return np.array(values, np.int32)


def floats(values):
    return np.array(values, np.float32)

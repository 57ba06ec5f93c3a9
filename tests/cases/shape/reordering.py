import jax.numpy as jnp
import numpy as np

import jaxops as jo
from tests.case import Case, Refusal, normal

x = normal(4, 3, 2)

CASES = [
    Case(jo.reverse, np.flip, x, (1, -1)),
    Case(jo.reverse, np.flip, normal(3, 2, dtype=jnp.bfloat16)),
    Case(jo.reverse, np.flip, (normal(3) + 1j * normal(3, seed=1)).astype(np.complex64), 0),
    Case(jo.rollaxis, np.rollaxis, x, 2, 1),
    Case(jo.rollaxis, np.rollaxis, normal(3, 3, 3), 0, 3),
    Case(jo.transpose, np.transpose, x, (1, -1, 0)),
    Case(jo.roll, np.roll, x, (1, -5), (1, 2)),
    Case(jo.roll, np.roll, normal(2, 3), 2),
]

REFUSALS = [
    Refusal(jo.reverse, ValueError, "axis is 3, .* rank 3 has axes -3 to 2", x, 3),
    Refusal(jo.reverse, ValueError, r"axis\[1\] is -4", x, [0, -4]),
    Refusal(jo.reverse, ValueError, "a scalar has no axes", normal(), 0),
    Refusal(jo.reverse, TypeError, "must be an integer, got 1.0", x, 1.0),
    Refusal(jo.reverse, TypeError, "must be an integer, got True", x, [True, False]),
    Refusal(jo.rollaxis, ValueError, "axis is -4", x, -4),
    Refusal(jo.rollaxis, ValueError, "start is 4, .* -3 to 3", x, 0, 4),
    Refusal(jo.rollaxis, ValueError, "start is -4", x, 0, -4),
    Refusal(jo.transpose, ValueError, "names an axis twice", x, (0, 1, 1)),
    Refusal(jo.transpose, ValueError, "each of the 3 axes", x, (1, 0)),
    Refusal(jo.roll, ValueError, "2 shifts for 1 axes", x, (1, 2), 0),
]

from scipy import special

import jaxops as jo
from tests.case import BadValue, Case, Refusal, floats, ints, normal

x, positive = normal(4, 3), abs(normal(4, 3, seed=1)) + 0.5
shapes, chances = floats([0.6, 3, 14]), special.expit(x)


CASES = [
    Case(jo.gammaln, special.gammaln, 3 * x),
    Case(jo.digamma, special.digamma, 3 * x),
    Case(jo.polygamma, special.polygamma, ints([0, 1, 3]), positive, positive="x"),
    Case(jo.zeta, special.zeta, 1 + positive[0], positive, fixed="s", positive="q"),
    Case(jo.gammainc, special.gammainc, shapes, 5 * positive, derivatives=1, positive="a x"),
    Case(jo.gammaincc, special.gammaincc, shapes, 5 * positive, derivatives=1, positive="a x"),
    Case(
        jo.betainc,
        special.betainc,
        *(positive, shapes, chances),
        derivatives=1,
        positive="a b",
        fixed="x",
    ),
    Case(jo.xlogy, special.xlogy, x, positive),
]

REFUSALS = [
    BadValue(jo.polygamma, "n is 0.5, but must be a whole number", floats(0.5), x),
    Refusal(jo.gammaln, TypeError, "must be real", x + 1j),
]

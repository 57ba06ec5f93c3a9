"""The ops that `jaxops.random` exports. Made by `python -m tools.renew`."""

# fmt: off
# isort: skip_file
from jaxops.ops.random.continuous import exponential, gamma, normal, truncated_normal, uniform
from jaxops.ops.random.discrete import bernoulli, binomial, categorical, permutation, poisson

__all__ = [
    "bernoulli", "binomial", "categorical", "exponential", "gamma", "normal", "permutation",
    "poisson", "truncated_normal", "uniform",
]

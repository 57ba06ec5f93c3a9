"""A rough guess at the time that plain JAX spends on an equation, from its shapes alone."""

import math
from typing import Any

import jax

from jaxops.core.compat import jaxpr_and_consts
from jaxops.rewriting.compat import Equation, inner_jaxprs

# The unit is one element of a pass over memory.
PRODUCT, IN_GROUPS = 0.04, 0.5
BY_ELEMENT = dict.fromkeys(
    ["broadcast_in_dim", "iota", "reshape", "squeeze", "stop_gradient"], 0
) | dict(
    erf=3,
    erf_inv=4,
    erfc=4,
    exp=2,
    fft=8,
    log=2,
    logistic=2,
    pow=4,
    random_bits=6,
    sort=100,
    tanh=2,
)
READ_A_PART = {"dynamic_slice", "gather", "slice"}


def cost_of(equation: Equation) -> float:
    name, params = equation.primitive.name, equation.params
    if inside := jax.tree.leaves(inner_jaxprs(equation)):
        equations = (each for jaxpr in inside for each in jaxpr_and_consts(jaxpr)[0].eqns)
        return repetitions(equation) * sum(map(cost_of, equations))
    given, results = (
        [_size(_shape(x)) for x in each] for each in (equation.invars, equation.outvars)
    )
    if name == "dot_general":
        (summed, _), _ = params["dimension_numbers"]
        return PRODUCT * results[0] * _size([_shape(equation.invars[0])[axis] for axis in summed])
    if name == "ragged_dot_general":  # a CPU multiplies every row by every group's kernel
        return PRODUCT * given[2] * math.sqrt(given[0] * given[1] * results[0] / given[2])
    if name == "conv_general_dilated":
        outputs = _size([_shape(equation.invars[1])[params["dimension_numbers"].rhs_spec[0]]])
        has_groups = params["feature_group_count"] * params["batch_group_count"] > 1
        return (IN_GROUPS if has_groups else PRODUCT) * results[0] * given[1] / outputs
    if "window_dimensions" in params:
        return min([*given[:1], *results]) * _size(params["window_dimensions"])
    return BY_ELEMENT.get(name, 1) * max(results + given * (name not in READ_A_PART), default=0)


def repetitions(equation: Equation) -> int:
    """A `while_loop` counts once, since its length is not known."""
    return _size([equation.params["length"]]) if equation.primitive.name == "scan" else 1


def _shape(atom: Any) -> Any:
    return getattr(atom.aval, "shape", ())


def _size(shape: Any) -> int:
    return math.prod(1 if jax.export.is_symbolic_dim(n) else max(int(n), 1) for n in shape)

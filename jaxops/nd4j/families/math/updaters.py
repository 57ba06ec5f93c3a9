"""ND4J's optimisers, as pure functions. Each gives the step to subtract, then its new state."""

from collections.abc import Sequence
from typing import Any

from jax import Array

from jaxops.graph.recipes.math import divide_or_zero
from jaxops.nd4j.convention import synonyms
from jaxops.nd4j.encoding import encoded
from jaxops.ops.math.arithmetic import maximum, multiply, subtract
from jaxops.ops.math.elementary import sqrt


@encoded("sgd_updater")
def _sgd(g: Array, given: Array | None = None, *, rate: float | None = None) -> Array:
    """The step `rate * g`."""
    return multiply(g, *_numbers([given], [rate]))


@encoded("apply_sgd")
def _apply_sgd(
    x: Array, g: Array, given: Array | None = None, *, rate: float | None = None
) -> Array:
    """The new parameters `x - rate * g`."""
    return subtract(x, _sgd(g, given, rate=rate))


@encoded("nesterovs_updater")
def _nesterov(
    g: Array, v: Array, *given: Array, rate: float | None = None, momentum: float | None = None
) -> list[Array]:
    """Nesterov's step, and the new velocity."""
    lr, mu = _numbers(given, [rate, momentum])
    ahead = mu * v - lr * g
    return [mu * v - (1 + mu) * ahead, ahead]


@encoded("ada_grad_updater")
def _adagrad(
    g: Array, h: Array, *given: Array, rate: float | None = None, epsilon: float | None = None
) -> list[Array]:
    """AdaGrad's step, and the new sum of squares."""
    (lr, eps), h = _numbers(given, [rate, epsilon]), h + g * g
    return [lr * g / (sqrt(h) + eps), h]


@encoded("rms_prop_updater")
def _rmsprop(
    g: Array,
    v: Array,
    *given: Array,
    rate: float | None = None,
    decay: float | None = None,
    epsilon: float | None = None,
) -> list[Array]:
    """RMSProp's step, and the new mean square."""
    lr, rho, eps = _numbers(given, [rate, decay, epsilon])
    v = _moving(v, g * g, rho)
    return [lr * g / (sqrt(v) + eps), v]


@encoded("ada_delta_updater")
def _adadelta(
    g: Array,
    of_g: Array,
    of_steps: Array,
    *given: Array,
    decay: float | None = None,
    epsilon: float | None = None,
) -> list[Array]:
    """AdaDelta's step, and the new mean squares of the gradients and of the steps."""
    rho, eps = _numbers(given, [decay, epsilon])
    of_g = _moving(of_g, g * g, rho)
    step = g * sqrt(of_steps + eps) / sqrt(of_g + eps)
    return [step, of_g, _moving(of_steps, step * step, rho)]


@encoded(
    "adam_updater", "adabelief_updater", "nadam_updater", "ada_max_updater", "ams_grad_updater"
)
def _adam_and_its_kin(
    g: Array,
    v: Array,
    m: Array,
    *given: Array,
    op: str,
    iteration: int = 0,
    rate: float | None = None,
    beta1: float | None = None,
    beta2: float | None = None,
    epsilon: float | None = None,
) -> list[Array]:
    """The step, and the new second and first moments. AMSGrad has its largest `v` as a third."""
    largest, given = (given[:1], given[1:]) if op == "ams_grad_updater" else ((), given)
    lr, b1, b2, eps = _numbers(given, [rate, beta1, beta2, epsilon])
    m, lr = _moving(m, g, b1), lr / (1 - b1 ** (iteration + 1))
    if op == "ada_max_updater":
        v = maximum(b2 * v, abs(g)) + 1e-32
        return [divide_or_zero(lr * m, v), v, m]
    v = _moving(v, (g - m) ** 2, b2) + eps if op == "adabelief_updater" else _moving(v, g * g, b2)
    if op == "nadam_updater":
        return [lr * _moving(m, g, b1) / (sqrt(v) + eps), v, m]
    if op == "ams_grad_updater" and not largest:
        raise TypeError("needs the largest second moment as its fourth input")
    largest = tuple(maximum(each, v) for each in largest)
    step = lr * (1 - b2 ** (iteration + 1)) ** 0.5 * m / (sqrt(*largest or [v]) + eps)
    return [step, v, m, *largest]


def _moving(average: Array, x: Array, decay: Any) -> Array:
    return decay * average + (1 - decay) * x


def _numbers(inputs: Sequence[Any], targs: Sequence[Any]) -> Sequence[Any]:
    numbers = [x.reshape(()) for x in inputs if x is not None] or targs
    if len(numbers) != len(targs) or any(number is None for number in numbers):
        raise TypeError(f"needs {len(targs)} numbers, all as inputs or all as targs")
    return numbers


synonyms(apply_sgd="ApplyGradientDescent applygradientdescent")

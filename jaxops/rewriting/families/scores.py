"""Following attention's weights back through the softmax, the mask and the scale."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from jaxops.core.compat import jaxs_own_rule
from jaxops.rewriting.compat import Atom, Equation
from jaxops.rewriting.families.masks import Named, factors
from jaxops.rewriting.sites import Flow, number_in

DEPTH = "depth"  # the other axes are named by their places in the weights


def softmax_behind(atom: Atom, flow: Flow) -> tuple[Atom, int, list[Equation]] | None:
    """Return the input, the axis and the equations of the `jax.nn.softmax` that makes `atom`."""
    if call := flow.private_producer(atom, "custom_jvp_call"):
        inside = Flow(call.params["call_jaxpr"])
        found = softmax_behind(inside.jaxpr.outvars[0], inside)
        if found and inside.jaxpr.invars == [found[0]] and jaxs_own_rule(call):
            return call.invars[0], found[1], [call]
        return None
    chain: list[Equation] = []

    def operands(atom: Atom, primitive: str) -> Sequence[Atom]:
        equation = None if atom is None else flow.producer(atom, primitive)
        chain.extend([equation] if equation else [])
        return equation.invars if equation else [None, None]

    powers, total = operands(atom, "div")
    summed = operands(operands(total, "broadcast_in_dim")[0], "reduce_sum")[0]
    x, largest = operands(operands(powers, "exp")[0], "sub")
    largest = operands(operands(largest, "stop_gradient")[0] or largest, "broadcast_in_dim")[0]
    floor, largest = operands(largest, "max")
    searched = operands(largest, "reduce_max")[0]
    if x is None or summed is not powers or searched is not x or number_in(floor) != -math.inf:
        return None
    axes = {tuple(each.params["axes"]) for each in chain if "axes" in each.params}
    (axis, *others), kept = axes.pop(), [e for e in chain if "broadcast_dimensions" in e.params]
    rest = [a for a in range(x.aval.ndim) if a != axis]
    is_kept = all([*each.params["broadcast_dimensions"]] == rest for each in kept)
    return (x, int(axis), chain) if is_kept and not axes and not others else None


@dataclasses.dataclass
class Scores:
    """What is found on the way from the softmax back to the first product."""

    at: Named
    chain: list[Equation]
    scale: float = 1.0
    mask: Named | None = None
    fill: float = -math.inf

    def masks(self, flow: Flow) -> list[Named]:
        return factors(self.mask, flow) if self.mask else []

    def go_back(self, flow: Flow, batch: list[int], key_axis: int) -> list[Named] | None:
        """Return the query and the key."""
        while equation := flow.producer(self.at.atom):
            self.chain.append(equation)
            name, (x, *others) = equation.primitive.name, equation.invars or [None]
            if name == "dot_general":
                return self._query_and_key(equation, batch, key_axis)
            if name == "transpose":
                self.at = self.at.before(equation)
            elif name in ("mul", "div") and (by := number_in(others[0])) and math.isfinite(by):
                self.at = Named(x, self.at.axes)
                self.scale *= by if name == "mul" else 1 / by
            elif name != "jit" or self.mask or self.scale != 1 or not self._unmask(equation):
                break
        return None

    def _unmask(self, call: Equation) -> bool:
        """Go back through a `jnp.where(mask, scores, number)`."""
        inside = Flow(call.params["jaxpr"])
        if len(call.invars) != 3 or len(call.outvars) != 1 or call.effects:
            return False
        choice = inside.producer(inside.jaxpr.outvars[0], "select_n")
        if not choice or len(choice.invars) != 3:
            return False
        mask, fill, scores = (Named(atom, self.at.axes[: atom.aval.ndim]) for atom in choice.invars)
        while step := inside.producer(fill.atom, "broadcast_in_dim", "convert_element_type"):
            fill = Named(step.invars[0], ())
        while step := inside.producer(scores.atom, "transpose"):
            scores = scores.before(step)
        mask, *others = factors(mask, inside)
        number = number_in(call.invars[2])
        if others or [mask.atom, scores.atom, fill.atom] != inside.jaxpr.invars or number is None:
            return False
        self.mask, self.at = Named(call.invars[0], mask.axes), Named(call.invars[1], scores.axes)
        with np.errstate(over="ignore"):
            self.fill = float(np.array(number).astype(scores.atom.aval.dtype))
        return not math.isnan(number)

    def _query_and_key(
        self, product: Equation, batch: list[int], key_axis: int
    ) -> list[Named] | None:
        summed, shared = product.params["dimension_numbers"]
        leading, rest = self.at.axes[: len(shared[0])], iter(self.at.axes[len(shared[0]) :])
        if len(summed[0]) != 1 or {*leading} != {*batch}:
            return None
        pair = []
        for atom, depth, axes in zip(product.invars, summed, shared, strict=True):
            names = dict(zip([*axes, *depth], [*leading, DEPTH], strict=True))
            free = {axis: next(rest) for axis in range(atom.aval.ndim) if axis not in names}
            pair.append(Named(atom, tuple((names | free)[axis] for axis in range(atom.aval.ndim))))
        query, key = sorted(pair, key=lambda each: key_axis in each.axes)
        return [query, key] if len(key.axes) == len(batch) + 2 else None

"""Choosing the stored arrays that become `params`."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import jax.numpy as jnp
import numpy as np

from jaxops.graph import tables
from jaxops.graph.nodes import Node
from jaxops.graph.parameters import Parameter
from jaxops.graph.uses import Flow, Use

Trainable: TypeAlias = bool | str | Iterable[str] | Callable[[str], bool]

STATISTIC = "a moving statistic"
IN_THE_CODE = "a constant in the model's code"
UNCHOSEN = "a weight that trainable did not choose"
_MASK, _ANGLES = "a mask", "a table of angles, or of their sines and cosines"
_PREPROCESSING = "a constant that prepares an input"
_QUANTISED = "a weight that is rounded to integers, which passes no gradient"

_ELEMENTWISE = {Use.ADDED, Use.SUBTRACTED, Use.FACTOR, Use.DIVISOR, Use.JOINED, Use.STATE}
_WITH_A_GRADIENT = {*_ELEMENTWISE, Use.LAYER, Use.TABLE, Use.OTHER}


class Notes(NamedTuple):
    """What a file says of its stored floats, by name.

    Attributes:
        parameters: Those that were trained.
        variables: Those that could change, as weights and moving statistics do.
        constants: Those that were not trained, with how that is known.
        originals: The weights that some of them are copies of, by their author's names.
    """

    parameters: Collection[str] = ()
    variables: Collection[str] = ()
    constants: Mapping[str, str] = {}
    originals: Mapping[str, Parameter] = {}


class Choice(NamedTuple):
    """The names for `params`, and the other floats with the reason for leaving each out.

    Attributes:
        optional: Those of the names whose stored value stands in if `params` lacks them.
        originals: The weights, chosen or not, that are not simply one stored tensor.
    """

    names: Sequence[str]
    constants: Mapping[str, str]
    optional: Collection[str] = ()
    originals: Mapping[str, Parameter] = {}


def stored_floats(nodes: Iterable[Node]) -> dict[str, np.ndarray]:
    return {
        node.name: node.value
        for node in nodes
        if node.value is not None
        and not node.is_made
        and jnp.issubdtype(node.value.dtype, jnp.inexact)
    }


def if_any(name: str) -> bool:
    """As `trainable`, this takes the weights that can be trained, even if there are none."""
    return True


def chosen(
    trainable: Trainable,
    nodes: Sequence[Node],
    flow: Flow,
    notes: Notes,
    is_optional: Callable[[Node], bool],
) -> Choice:
    """`True` means the weights, and a function is asked about each of them."""
    stored = {
        n.name: (n, flow.uses[i]) for i, n in enumerate(nodes) if not (n.translate or n.is_made)
    }
    reasons = _reasons(stored_floats(nodes), {name: stored[name][1] for name in stored}, notes)
    originals = {
        name: original
        for name, original in notes.originals.items()
        if not any(reasons[copy.name] for copy in original.copies)
    }
    renamed = {copy.name: name for name, each in originals.items() for copy in each.copies}
    reasons = {renamed.get(name, name): reason for name, reason in reasons.items()}
    weights = [name for name, reason in reasons.items() if not reason]
    optional = []
    if trainable is False or (isinstance(trainable, tuple) and not trainable):
        names = []
    elif trainable is if_any:
        names = weights
    elif trainable is True or callable(trainable):
        is_wanted = trainable if callable(trainable) else if_any
        for name, (node, uses) in stored.items():
            if _is_quantised(node, uses) and is_wanted(name):
                raise ValueError(
                    f"the model is quantised, so {name!r} cannot be trained; load the model that it"
                    " was made from, or name in trainable the float tensors that you want"
                )
        names = _some([name for name in weights if is_wanted(name)], weights)
        own = ((name, *stored[name]) for name in names if name not in originals)
        optional = [name for name, node, uses in own if is_optional(node) or Use.SETTING in uses]
    else:
        names = _some([trainable] if isinstance(trainable, str) else list(trainable), weights)
    taken = {renamed.get(name, name) for name in names}
    left = {name: reason or UNCHOSEN for name, reason in reasons.items() if name not in taken}
    return Choice(names, left, optional, originals)


def _some(names: list[str], weights: list[str]) -> list[str]:
    if names:
        return names
    if weights:
        listed = ", ".join(map(repr, weights[:4])) + ", ..." * (len(weights) > 4)
        raise ValueError(f"trainable selects nothing; the model's weights are {listed}")
    raise ValueError(
        "trainable selects nothing, since the model stores no weights; load it without trainable,"
        " and graph.constants says what each float tensor is"
    )


def _is_quantised(node: Node, uses: set[Use]) -> bool:
    if node.value is None:  # a dtype of fewer bits than JAX has
        return node.type.dtype is None and bool(uses & {Use.QUANTISED, Use.LAYER})
    is_bytes = node.value.dtype in (np.int8, np.uint8) and bool(uses & {Use.LAYER, Use.TABLE})
    return node.value.ndim > 1 and (is_bytes or Use.QUANTISED in uses)


def _reasons(
    floats: Mapping[str, np.ndarray], uses: Mapping[str, set[Use]], notes: Notes
) -> dict[str, str | None]:
    """Say of each float tensor why it is no weight, or `None` if it is one."""
    turning = {n: x for n, x in floats.items() if uses[n] & {Use.FACTOR, Use.TABLE, Use.OTHER}}
    waves = tables.sines_and_cosines(turning)

    def reason(name: str, x: np.ndarray) -> str | None:
        if Use.STATISTIC in uses[name]:  # an exporter merges one with a weight that equals it
            return STATISTIC
        if Use.QUANTISED in uses[name]:
            return _QUANTISED
        if name in notes.constants:
            return notes.constants[name]
        if name in notes.parameters:
            return None
        if name in waves:
            return _ANGLES
        if name in notes.variables:
            return _never_trained(x, uses[name])
        return _never_trained(x, uses[name]) or _seldom_trained(x, uses[name])

    with np.errstate(all="ignore"):
        return {name: reason(name, x) for name, x in floats.items()}


def _never_trained(x: np.ndarray, uses: set[Use]) -> str | None:
    """These can be variables too."""
    if Use.SETTING in uses:
        return "a setting of an op"
    if not uses & {*_WITH_A_GRADIENT, Use.EXPONENT, Use.ANGLES}:
        return "no gradient reaches it"
    if Use.MULTIPLIED in uses and tables.is_zeros_and_ones(x):
        return _MASK
    if Use.LAYER in uses:
        return None
    if Use.ANGLES in uses or tables.is_sinusoidal(x):
        return _ANGLES
    if x.dtype.kind != "c" and uses & {Use.ADDED, Use.JOINED} and tables.hides(x):
        return _MASK
    if Use.ON_AN_INPUT in uses and uses & {Use.SUBTRACTED, Use.DIVISOR}:
        return _PREPROCESSING
    return STATISTIC if Use.ROOT in uses and x.size > 1 else None


def _seldom_trained(x: np.ndarray, uses: set[Use]) -> str | None:
    if Use.EXPONENT in uses:
        return "an exponent"
    if not x.size:
        return "it is empty"
    if x.size == 1:
        is_a_bias = x.ndim > 0 and Use.LONE_BIAS in uses
        is_a_layers = Use.LAYER in uses and Use.MULTIPLIED not in uses
        return None if is_a_bias or is_a_layers else "a single number"
    if uses & {Use.LAYER, Use.TABLE}:
        return None
    if Use.ON_AN_INPUT in uses and (x.size == 3 or Use.AFTER_CENTRING in uses):  # 3 for colours
        return _PREPROCESSING
    if not tables.is_table(x) and uses & _ELEMENTWISE <= {Use.SUBTRACTED, Use.DIVISOR}:
        return None if Use.OTHER in uses else "a mean or a deviation"
    if tables.is_uniform(x):  # but so is a bias, a scale or a class token that is still untrained
        if uses & _WITH_A_GRADIENT == {Use.STATE}:
            return "the first state of a loop"
        if tables.is_table(x) and uses & {Use.JOINED, Use.ON_SCORES}:
            return "a single number, repeated"
    return "a table that follows a formula" if tables.is_grid(x) or tables.is_geometric(x) else None

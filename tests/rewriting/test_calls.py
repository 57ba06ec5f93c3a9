"""A call of `accelerate(f)` reads and stores what a call of `f` would, at that moment."""

import collections
import dataclasses
import functools
import gc
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxops as jo
from jaxops.core.compat import Primitive
from tests.helpers import assert_same, compilations
from tests.rewriting.comparing import assert_near, normal, ops_in
from tests.sampling import thorough

X = normal(8, 8)
Pair = collections.namedtuple("Pair", "first last")
last_seen = None


def pool(x):
    return lax.reduce_window(x, -np.inf, lax.max, (2, 2), (2, 2), "VALID")


@dataclasses.dataclass(slots=True, eq=False)
class Layer:
    gain: object = 2.0
    total: object = 0.0
    calls: int = 0

    def __call__(self, x):
        y = pool(self.gain * x)
        self.total, self.calls = self.total + y.sum(), self.calls + 1
        return y


def settings_change(wrap):
    layer, shift = Layer(), np.zeros(8, np.float32)
    f = wrap(lambda x: layer(x + shift))
    first = f(X).block_until_ready()
    layer.gain, shift[2] = -1.0, 9
    return first, f(X), layer.total, jnp.array(layer.calls)


def weights_come_through_an_object(wrap):
    f = wrap(layer := Layer())

    def loss(gain):
        layer.gain, layer.total = gain, 0.0
        return f(X).var() + layer.total**2

    return loss(1.0), jax.grad(loss)(2.0), jax.jit(jax.grad(loss))(3.0)


def every_container_is_written(wrap):
    cell = None

    class Owner:
        pass

    def f(x, log):
        global last_seen
        nonlocal cell
        cell, last_seen, Owner.shared = pool(x), x.max(), x.min()
        log["pairs"].append(Pair(x[0], (x[-1], [x[1]])))
        owner = Owner()
        owner.array = 2 * cell
        return owner

    owner = wrap(f)(X, log := dict(pairs=collections.deque()))
    return owner.array, cell, last_seen, Owner.shared, log["pairs"][0]


def a_table_is_cached_and_a_long_log_grows(wrap):
    table, log = functools.lru_cache(lambda n: 2 * jnp.arange(n)), [[] for _ in range(10**5)]
    f = wrap(lambda x: log.append(pool(x + table(8))))
    f(X), f(-X)
    return table(8) + 1, log[-2:]


def an_error_follows_a_store(wrap):
    layer = Layer()
    with pytest.raises(KeyError):
        wrap(lambda x: {}[layer(x).ndim])(X)
    return layer.total


def arguments_stay_what_they_are(wrap):
    f = wrap(lambda x, sizes, flag: pool(x).reshape(sizes) * (2 if flag else 3))
    return f(X, np.array([2, 8]), jnp.array(True))


def the_function_has_leaves(wrap):
    f = wrap(jax.tree_util.Partial(lambda gain, x: pool(gain * x).var(), jnp.array(2.0)))
    return jax.tree.map(jnp.negative, f)(X), jax.tree.leaves(jax.grad(lambda f: f(X))(f))


def leaks_are_checked(wrap):
    def step(x):
        wrap(layer := Layer(x[0, 0]))(x)
        return layer.total

    with jax.checking_leaks():
        return jax.jit(step)(X)


@pytest.mark.parametrize(
    "story",
    [
        settings_change,
        weights_come_through_an_object,
        every_container_is_written,
        a_table_is_cached_and_a_long_log_grows,
        an_error_follows_a_store,
        arguments_stay_what_they_are,
        the_function_has_leaves,
        thorough(leaks_are_checked),
    ],
)
@pytest.mark.thorough
def test_it_ends_as_it_would_have(story):
    assert_near(story(jo.accelerate), story(lambda f: f), 1e-5)


def test_explain_leaves_the_stored_arrays_as_they_were():
    layer = Layer(total=(before := jnp.array(5.0)))
    assert ops_in(layer, X) == {"max_pool"} and layer.total is before


def test_an_interrupted_call_leaves_the_stored_arrays_as_they_were():
    def interrupt(x):
        raise KeyboardInterrupt

    stop = Primitive("stop")
    stop.def_impl(interrupt)
    stop.def_abstract_eval(lambda x: x)
    layer = Layer(total=(before := jnp.array(5.0)))
    with pytest.raises(KeyboardInterrupt):
        jo.accelerate(lambda x: stop.bind(layer(x)))(X)
    assert layer.total is before


def step_by_step(x, _):
    return jnp.tile(pool(x), (2, 2)), None


def convolved(x):
    images = jax.nn.relu(x.reshape(1, 4, 4, 4))
    numbers = "NHWC", "HWIO", "NHWC"
    return lax.conv_general_dilated(
        images, jnp.ones((2, 2, 1, 4)), (1, 1), "SAME", None, None, numbers, 4
    )


def attended(x):
    return jax.nn.dot_product_attention(*[x.reshape(8, 2, 4)] * 3, is_causal=True)


@pytest.mark.usefixtures("at_any_size")
@pytest.mark.parametrize(
    "layer",
    [
        thorough(pool),
        thorough(jax.jit(pool)),
        thorough(lambda x: lax.scan(step_by_step, x, length=2)[0]),
        thorough(convolved),
        thorough(attended),
    ],
)
def test_a_new_closure_with_new_numbers_compiles_no_more_than_before_and_is_freed(layer):
    def step(wrap, gain):
        offset = normal(8)
        jax.grad(wrap(lambda x: layer(x * gain + offset).sum()))(X)
        return weakref.ref(offset)

    def later_compilations(wrap):
        offsets.extend([step(wrap, 0.5), step(wrap, 0.25)])
        with compilations() as events:
            offsets.extend([step(wrap, 1.5), step(wrap, 2.5)])
        return len(events)

    offsets = []
    assert later_compilations(jo.accelerate) == later_compilations(lambda f: f)
    gc.collect()
    assert [offset() for offset in offsets] == [None] * 8
    assert ops_in(layer, X)


@pytest.mark.thorough
def test_a_jitted_function_that_is_dropped_is_freed():
    def once(offset):
        jo.accelerate(jax.jit(lambda x: pool(x + offset)))(X)
        return weakref.ref(offset)

    offset = once(normal(8))
    gc.collect(), gc.collect()
    assert offset() is None


def test_a_jitted_function_lowers_with_its_static_and_donated_arguments():
    def f(x, times):
        return jnp.tile(pool(x), (times, times))

    lowered = jo.accelerate(jax.jit(f, static_argnums=1, donate_argnums=0)).lower(X, 2)
    assert "reduce_window" not in lowered.as_text()
    assert_same(lowered.compile()(x := X + 0), f(X, 2))
    assert x.is_deleted()


def test_it_decorates_a_method_with_options():
    class Table:
        @jo.accelerate(check_indices=True)
        def row(self, i):
            return X[i]

    assert_same(Table().row(jnp.array(2)), X[2])
    with pytest.raises(ValueError, match="an index is 8"):
        Table().row(jnp.array(8))

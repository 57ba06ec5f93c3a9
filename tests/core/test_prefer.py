"""The dispatcher and `prefer`, on an implementation that can be told from the plain one."""

import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxops as jo
from jaxops.core.implementation import Implementation
from jaxops.ops.nn import pooling
from tests.helpers import compilations
from tests.rewriting.comparing import ops_in, reasons_in

SMALL, WIDE = np.ones((1, 10, 1), np.float32), np.ones((1, 10, 7), np.float32)


@pytest.fixture
def marked(monkeypatch):
    """Give `avg_pool` a wrong implementation, which pays for 7 channels and refuses 5."""
    implementation = Implementation(
        "marked",
        "",
        samples=[],
        supports=lambda call: call.windows.shape[-1] != 5 or "it has five channels",
        is_faster=lambda call: call.windows.shape[-1] == 7,
    )
    for function in pooling.means, pooling.to_every_tap:
        monkeypatch.setattr(function, "implementations", dict(function.implementations))
        function.implement(implementation)(lambda *args, f=function: 3 * f.plain(*args))
    yield
    jax.clear_caches()


def mean(x):
    return jo.avg_pool(x, 10).mean()


@pytest.mark.parametrize(
    "transform", [lambda f: f, jax.jit, jo.accelerate], ids=["eager", "jit", "accelerate"]
)
def test_no_cache_hides_a_change_of_preference(marked, transform):
    f, gradient = transform(mean), transform(jax.grad(mean))

    def factors(x):
        return round(float(f(x))), round(float(gradient(x).sum()))

    for _ in range(2):
        assert (factors(SMALL), factors(WIDE)) == ((1, 1), (3, 3))
        with jo.prefer(avg_pool="marked"):
            assert factors(SMALL) == (3, 3)
        with jo.prefer("plain"):
            assert factors(WIDE) == (1, 1)


def test_a_preference_inside_jit_lasts_into_the_backward_pass(marked):
    f = jo.prefer(avg_pool="marked")(mean)
    assert jax.jit(jax.grad(f))(SMALL).sum() == pytest.approx(3)
    pullback = jax.vjp(mean, SMALL)[1]
    with jo.prefer("marked"):
        assert pullback(1.0)[0].sum() == pytest.approx(1)


def test_preferences_nest_and_pass_over_what_is_not_supported(marked):
    with jo.prefer("plain"), jo.prefer(avg_pool="marked"), jo.prefer(conv="matmul"):
        assert (mean(SMALL), mean(np.ones((1, 10, 5)))) == (3, 1)
        assert jo.max_pool.implementations_for(SMALL, 2) == ("plain",)
        with jo.prefer("plain"):
            assert mean(SMALL) == 1


def test_a_preference_reaches_into_a_users_op_and_stays_in_its_thread(marked):
    own, found = jo.op(mean), []
    with jo.prefer(avg_pool="marked"):
        (thread := threading.Thread(target=lambda: found.append(own(SMALL)))).start()
        thread.join()
        assert (own(SMALL), found) == (3, [1])


def test_another_platform_gets_the_plain_one(marked):
    def lowered(platform):
        return (
            jax.jit(mean).trace(WIDE).lower(lowering_platforms=(platform,)).as_text(debug_info=True)
        )

    assert "/marked/" in lowered("cpu") and "/marked/" not in lowered("cuda")


def test_the_same_preference_compiles_once():
    with jo.prefer("plain"):
        mean(SMALL)
    with compilations() as events, jo.prefer("plain"):
        mean(SMALL)
    assert not events


@pytest.mark.parametrize(
    "args, kwargs, message",
    [
        (["fastest"], {}, "prefer: the name must be one of 'plain', "),
        ([], dict(conv="blocked"), "conv must be one of 'plain', .*'depthwise', .*got 'blocked'"),
        ([], dict(cnov="plain"), "no op is called 'cnov'; did you mean 'conv'"),
    ],
)
def test_an_unknown_name_is_refused(args, kwargs, message):
    with pytest.raises(ValueError, match=message):
        jo.prefer(*args, **kwargs)


def test_ops_list_their_implementations():
    first, *others = jo.conv.implementations
    assert first == "plain" and {"depthwise", "grouped", "matmul"} <= {*others}
    assert {"packed", "radix"} <= {*jo.sort.implementations} & {*jo.argsort.implementations}
    assert jo.relu.implementations == jo.op(mean).implementations == ("plain",)


def test_accelerate_follows_the_preference():
    f = jax.jit(lambda x: lax.cumsum(x, 0))
    small, large = jnp.ones((4, 4)), jnp.ones((256, 256))
    assert (ops_in(f, small), ops_in(f, large)) == (set(), {"cumsum"})
    with jo.prefer(cumsum="blocked"):
        assert ops_in(f, small) == {"cumsum"}
    for preference in jo.prefer("plain"), jo.prefer(cumsum="plain"):
        with preference:
            assert reasons_in(f, large) == {'"plain" is preferred'}

"""The user's say in which implementations run."""

import contextlib
from collections.abc import Iterator

from jaxops.core.attributes import option
from jaxops.core.dispatcher import Preferences, names_for, preferences
from jaxops.core.errors import blaming
from jaxops.core.registry import library, suggest


def prefer(name: str | None = None, /, **by_op: str) -> contextlib._GeneratorContextManager[None]:
    """Choose the implementations that ops use, whether or not those are the fastest.

    Use it as a context or a decorator, inside `jit` or around it. Where the implementation cannot
    serve a call, the usual choice is made. An op's gradient follows the preference under which the
    op was called.

    Args:
        name: An implementation, for every op that has one of that name. `"plain"` turns all tuning
            off, and `accelerate` then rewrites nothing.
        **by_op: An implementation for each op that you name. `op.implementations` lists them.

    Returns:
        A context manager.

    Raises:
        ValueError: If an op or an implementation is unknown.

    Examples:
        >>> x, kernel = jnp.ones((1, 8, 8, 4)), jnp.ones((3, 3, 1, 4))
        >>> jo.conv.implementations_for(x, kernel, groups=4)
        ('depthwise',)
        >>> with jo.prefer(conv="plain"):
        ...     jo.conv.implementations_for(x, kernel, groups=4)
        ('plain',)
    """
    ops = [op.name for op in library.ops.values()]
    with blaming("prefer"):
        if name is not None:
            option("the name", name, *names_for(None))
        for op, own in by_op.items():
            if op not in ops:
                raise ValueError(f"no op is called {op!r}{suggest(op, ops)}")
            option(op, own, *names_for(op))
    return _preferring(name, by_op)


@contextlib.contextmanager
def _preferring(name: str | None, by_op: dict[str, str]) -> Iterator[None]:
    outer = Preferences(name) if name else preferences.value or Preferences()
    with preferences(outer._replace(by_op=frozenset((dict(outer.by_op) | by_op).items()))):
        yield

"""The references are plain loops over the indices."""

import operator

import jax.numpy as jnp
import numpy as np

import jaxops as jo
from tests.case import BadValue, Case, Refusal, floats, ints, normal

x, updates = normal(4, 3), normal(5, 3)
repeats, strays = ints([3, 0, 3, 1, 3]), ints([4, 0, -1, 3, 0])
pairs, stray_pairs = ints([[3, 1], [0, 2], [3, 1]]), ints([[0, 3], [1, -1], [2, 2]])


def places(shape, indices, out_of_range):
    """Yield the position of each index tuple, and the place that it names."""
    last = np.array(shape[: indices.shape[-1]]) - 1
    for i in np.ndindex(indices.shape[:-1]):
        clipped = indices[i].clip(0, last)
        if out_of_range == "clip" or (clipped == indices[i]).all():
            yield i, tuple(clipped)


def read_nd(x, indices, out_of_range="error"):
    out = np.zeros(indices.shape[:-1] + x.shape[indices.shape[-1] :], x.dtype)
    for i, place in places(x.shape, indices, out_of_range):
        out[i] = x[place]
    return out


def read(x, indices, out_of_range):
    return read_nd(x, indices[..., None], out_of_range)


def read_each(x, indices, axis, batch_dims):
    return np.stack([a.take(i, axis - 1) for a, i in zip(x, indices, strict=True)])


def writing_nd(combine):
    def reference(x, indices, updates, out_of_range="error"):
        out = x.copy()
        for i, place in places(x.shape, indices, out_of_range):
            out[place] = combine(out[place], updates[i] if updates.ndim else updates)
        return out

    return reference


def writing(combine):
    return lambda x, i, updates, **kw: writing_nd(combine)(x, i[..., None], updates, **kw)


def replace(old, new):
    return new


def add_to_zeros(indices, updates, shape, **kw):
    return writing_nd(operator.add)(np.zeros(shape, updates.dtype), indices, updates, **kw)


def sum_segments(x, ids, number, **kw):
    return add_to_zeros(ids[..., None], x, (number, *x.shape[ids.ndim :]), **kw)


def one_hot(indices, depth, axis=-1, on=1.0, off=0.0, **_):
    return np.stack([np.where(indices == i, on, off) for i in range(depth)], axis)


def partition(x, partitions, number, size):
    parts = [x[partitions == k] for k in range(number)]
    return [np.pad(part, [(0, size - len(part)), (0, 0)]) for part in parts]


def stitch(indices, data, size):
    out = np.zeros((size, 3), np.float32)
    for i, rows in zip(indices, data, strict=True):
        out = writing(replace)(out, i, rows)
    return out


def reverse_prefixes(x, lengths, seq_axis=1, batch_axis=0):
    out = x.copy()
    for row, n in zip(np.moveaxis(out, (batch_axis, seq_axis), (0, 1)), lengths, strict=True):
        row[:n] = row[:n][::-1]
    return out


SCATTERS = {
    jo.scatter_add: operator.add,
    jo.get_op("scatter_sub"): operator.sub,
    jo.scatter_mul: operator.mul,
    jo.get_op("scatter_div"): operator.truediv,
    jo.scatter_max: np.maximum,
    jo.scatter_min: np.minimum,
    jo.scatter_update: replace,
}
ND_SCATTERS = {
    jo.scatter_nd_add: operator.add,
    jo.get_op("scatter_nd_sub"): operator.sub,
    jo.scatter_nd_update: replace,
}
zero, clip = dict(out_of_range="zero"), dict(out_of_range="clip")

CASES = [
    Case(jo.gather, np.take, x, ints([[2, 0], [2, 2]]), -1),
    Case(jo.gather, read, normal(4, 3, dtype=jnp.bfloat16), strays, **zero),
    Case(jo.gather, read, x, strays, **clip),
    Case(jo.gather, read_each, normal(2, 2, 3), ints([[2, 2], [0, 1]]), 2, batch_dims=1),
    Case(jo.gather_nd, read_nd, normal(4, 3, 2), pairs),
    Case(jo.gather_nd, read_nd, x, stray_pairs, **zero),
    Case(jo.where, np.where, x > 0, normal(4, 3, seed=1), normal(3)),
    Case(jo.one_hot, one_hot, ints([2, 0, 1, 2]), 3),
    Case(jo.one_hot, one_hot, strays, 4, axis=0, on=floats(2), off=floats(-1), dtype=float, **zero),
    *(Case(op, writing(how), x, repeats, updates) for op, how in SCATTERS.items()),
    Case(jo.scatter_add, writing(operator.add), x, strays, floats(2), **clip),
    Case(jo.scatter_mul, writing(operator.mul), x, strays, updates, derivatives=1, **zero),
    *(Case(op, writing_nd(how), x, pairs, normal(3)) for op, how in ND_SCATTERS.items()),
    Case(jo.scatter_nd_update, writing_nd(replace), x, stray_pairs, normal(3), **clip),
    Case(jo.scatter_nd, add_to_zeros, pairs, normal(3, 2), (4, 3, 2)),
    Case(jo.segment_sum, sum_segments, x, ints([2, 0, 2, 2]), 4),
    Case(jo.segment_sum, sum_segments, updates, strays, 4, **zero),
    Case(jo.dynamic_partition, partition, x, ints([1, 0, 1, 1]), 3, size=4),
    Case(jo.dynamic_stitch, stitch, [ints([2, 0, 4, 2]), ints(0)], [x, normal(3)], size=5),
    Case(jo.reverse_sequence, reverse_prefixes, normal(4, 3, 2), ints([2, 0, 3, 1])),
    Case(jo.reverse_sequence, reverse_prefixes, x, ints([4, 2, 3]), seq_axis=0, batch_axis=-1),
    Case(jo.sequence_mask, lambda n, width: np.arange(width) < n[:, None], ints([2, 0, 3, 1]), 3),
]

REFUSALS = [
    BadValue(jo.gather, r"indices\[0\] is 4, but must be from 0 to 3", x, strays),
    BadValue(jo.gather, "indices is -1", ints([5, 6]), ints(-1)),
    Refusal(jo.gather, TypeError, "must hold integers, got float32", x, floats([0])),
    Refusal(jo.gather, TypeError, "must hold integers, got bool", x, np.array([True])),
    Refusal(jo.gather, ValueError, "out_of_range must be one of", x, repeats, out_of_range="wrap"),
    Refusal(jo.gather, ValueError, "after the 1 batch axes", x, ints([0] * 4), batch_dims=1),
    Refusal(jo.gather, ValueError, "cannot be clipped", normal(0), ints([0]), **clip),
    BadValue(jo.gather_nd, r"indices\[0, 1\] is 3, but must be from 0 to 2", x, stray_pairs),
    Refusal(jo.gather_nd, ValueError, "tuples of at most 2", x, ints([0, 0, 0])),
    BadValue(jo.one_hot, r"indices\[0\] is 4", strays, 4),
    BadValue(jo.one_hot, "on is 128, which int8", repeats, 4, on=ints(128), dtype=np.int8),
    Refusal(jo.one_hot, ValueError, "more than int32 counts", repeats, 2**30),
    *(BadValue(op, r"indices\[0\] is 4", x, strays, updates) for op in SCATTERS),
    *(BadValue(op, r"indices\[0, 1\] is 3", x, stray_pairs, normal(3)) for op in ND_SCATTERS),
    Refusal(jo.scatter_add, ValueError, r"rows named have shape \[5, 3\]", x, repeats, x),
    Refusal(jo.scatter_add, TypeError, "which int32 cannot hold", repeats, ints(0), floats(0.5)),
    BadValue(jo.scatter_update, "updates is 200, which int8", np.int8([1]), ints(0), ints(200)),
    BadValue(jo.scatter_nd, r"indices\[0, 1\] is 3", stray_pairs, normal(3), (4, 3)),
    BadValue(jo.segment_sum, r"ids\[0\] is 4", updates, strays, 4),
    Refusal(jo.segment_sum, ValueError, "leading shape", x, repeats, 4),
    BadValue(jo.dynamic_partition, r"partitions\[0\] is 4", updates, strays, 4, size=5),
    BadValue(jo.dynamic_partition, "partition 3 has 3 rows", updates, repeats, 4, size=2),
    BadValue(jo.dynamic_stitch, r"indices\[0\]\[0\] is 4", [strays], [updates], size=4),
    Refusal(jo.dynamic_stitch, ValueError, r"data\[0\] is", [repeats], [x], size=4),
    BadValue(jo.reverse_sequence, r"lengths\[1\] is 4, .* 0 to 3", x, ints([0, 4, 1, 1])),
    BadValue(jo.reverse_sequence, r"lengths\[0\] is -1", x, ints([-1, 0, 1, 1])),
    Refusal(jo.reverse_sequence, ValueError, "holds 4 sequences", x, ints([1])),
    Refusal(jo.reverse_sequence, ValueError, "both 0", x, ints([1] * 4), seq_axis=0),
    BadValue(jo.sequence_mask, r"lengths\[0\] is 3", repeats, 2, dtype=np.float32),
    Refusal(jo.sequence_mask, ValueError, "more than int32 counts", repeats, 2**30),
]

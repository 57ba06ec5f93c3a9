"""SameDiff's loops, conditionals and tensor arrays, as entries like those of `samediff_graphs`."""

import jpype

from benchmarks.peers.jvm import to_nd4j
from tests.case import floats, ints
from tools.recording.samediff_graphs import FLOAT, axes, square, variables, x


def as_lambda(kind, function):
    return jpype.JProxy(f"org.nd4j.autodiff.samediff.SameDiff{kind}Lambda", dict(define=function))


def while_loop(sd, name, cond, body, *first):
    return sd.whileLoop(
        name,
        variables(*first),
        as_lambda("Single", lambda sd, given: cond(*given)),
        as_lambda("", lambda sd, given: variables(*body(*given))),
    )


def if_cond(sd, *parts):
    return sd.ifCond(*(as_lambda("NoArgSingle", lambda sd, part=part: part()) for part in parts))


def counted(sd, h, w, name="counted"):
    def body(i, h, w):
        return i.add(1.0), sd.math().tanh(h.mmul(w)), sd.identity(w)

    zero = sd.constant(to_nd4j(floats(0)))
    return while_loop(sd, name, lambda i, h, w: i.lt(4.0), body, zero, h, w)[1]


def until_large(sd, x):
    return while_loop(sd, "until", lambda x: x.norm2().lt(50.0), lambda x: [x.mul(2.0)], x)[0]


def root_or_square(sd, x):
    return if_cond(sd, lambda: x.min().gt(0.0), lambda: sd.math().sqrt(x), lambda: x.mul(x))


def on_an_array(use):
    def build(sd, x):
        array = sd.tensorArray(FLOAT)
        flow = array.write(array.getVar(), 0, x.mul(2.0))
        return use(sd, array, array.write(flow, 1, x.mul(x)), x)

    return build


def constant(sd, value):
    return sd.constant(to_nd4j(ints(value)))


GRAPHS = {
    "whileLoop counted": (counted, x, square),
    "whileLoop twice": (lambda sd, h, w: counted(sd, counted(sd, h, w), w, "again"), x, square),
    "whileLoop until": (until_large, x),
    "ifCond true": (root_or_square, abs(x) + 0.5),
    "ifCond false": (root_or_square, x),
    "tensorArray stack": (on_an_array(lambda sd, array, flow, x: array.stack(flow)), x),
    "tensorArray concat": (on_an_array(lambda sd, array, flow, x: array.concat(flow)), x),
    "tensorArray read": (on_an_array(lambda sd, a, flow, x: a.read(flow, constant(sd, 1))), x),
    "tensorArray size": (on_an_array(lambda sd, array, flow, x: array.size(flow)), x),
    "tensorArray scatter": (
        on_an_array(
            lambda sd, a, flow, x: a.gather(a.scatter(flow, x, axes(0, 1, 2, 3)), axes(2, 0))
        ),
        x,
    ),
}

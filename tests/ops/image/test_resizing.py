"""What every way of resizing promises."""

from typing import get_args

import numpy as np
import pytest

import jaxops as jo
from jaxops.ops.image.filters import Alignment, Method

pytestmark = pytest.mark.thorough


@pytest.mark.parametrize("align", get_args(Alignment))
@pytest.mark.parametrize("method", get_args(Method))
def test_a_constant_stays_and_a_nan_stays_near(method, align):
    x = np.r_[np.nan, np.ones(39, np.float32)]
    for size in 1, 17, 95:
        y = jo.image.resize(x, [size], method=method, align=align)
        np.testing.assert_allclose(y[size // 2 + 1 :], 1, 1e-5)
    assert np.isnan(y[0])


def test_a_nan_beside_a_crop_stays_out_of_it():
    image = np.float32([[1, 2, np.nan]] * 2).reshape(1, 2, 3, 1)
    assert jo.image.crop_and_resize(image, [[0, 0, 1, 0.5]], [0], (1, 3)).ravel().tolist() == [
        1,
        1.5,
        2,
    ]

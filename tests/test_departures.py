import numpy as np
import pytest

from tests.departures import FROM_SOURCE, RECORDED, TENSORFLOW
from tests.sampling import is_sampled, thorough

DEPARTURES = *RECORDED, *FROM_SOURCE, *TENSORFLOW


@pytest.mark.parametrize(
    "row",
    [thorough(row, unless=is_sampled(row.op, 24), id=row.op) for row in DEPARTURES if row.example],
)
def test_the_example_gives_the_right_result(row):
    if isinstance(row.right, type):
        with pytest.raises(row.right):
            row.example()
    else:
        assert np.asarray(row.example()).tolist() == row.right


def test_every_departure_is_held_to_something():
    assert [row.op for row in DEPARTURES if not (row.example or row.values or row.gradients)] == []

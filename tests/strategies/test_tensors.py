"""Changes to concrete tensors."""

import numpy as np
import pytest

from reference.dtypes import dtype_of, identical
from reference.schema import schema
from strategies.generic.tensors import without_signs
from strategies.values import STYLES, Filling, values


@pytest.mark.parametrize("type_", schema("Pad", 25).input(0).types)
def test_dropping_signs_keeps_the_type_and_the_shape(type_):
    for shape in ((), (0,), (5, 10)):
        for style in range(len(STYLES)):
            array = values(dtype_of(type_), shape, Filling(style, 1), 0)
            changed = without_signs(array)
            assert (changed.dtype, changed.shape) == (array.dtype, shape)


@pytest.mark.parametrize("type_", ["int4", "int64", "bfloat16", "float32"])
def test_only_negative_numbers_change(type_):
    before, after = (np.array(each).astype(dtype_of(type_)) for each in ([-3, 0, 2], [3, 0, 2]))
    assert identical(without_signs(before), after)

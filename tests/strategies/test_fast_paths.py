"""The strategies reach every kernel and every marked branch in them."""

import pytest

from gpu_impl.coverage import Tracer, all_paths
from reference import evaluate
from reference.cells import type_of
from reference.registry import DEFAULT_OPERATORS
from tests.sampling import sample


@pytest.mark.slow
@pytest.mark.parametrize("op", DEFAULT_OPERATORS)
def test_every_path_is_reached(op):
    cases = [each for each in sample(op, 3000) if not each.is_graph and type_of(each) != "string"]
    missing = set(all_paths(op))
    # No drawn tensor has 2^31 elements, so the 64-bit kernels are forced on ordinary ones.
    for is_wide in (False, True):
        tracer = Tracer(wide_indices=is_wide)
        for case in cases:
            if not any(path.endswith("index64") == is_wide for path in missing):
                break
            if evaluate(case).output is not None:
                missing -= tracer.paths(op, case.opset, case.inputs, case.attributes)
        assert not {path for path in missing if path.endswith("index64") == is_wide}

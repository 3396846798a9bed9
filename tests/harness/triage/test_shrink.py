"""Properties of the shrinker, against made-up faults that need no target."""

import zlib
from functools import partial

import numpy as np
import pytest

from harness.triage.shrink import Trial, shrink, size_of
from reference import evaluate
from reference.case import fingerprint
from reference.cells import cell_of, data_elements
from reference.registry import DEFAULT_OPERATORS
from reference.traits import Weight, of_weight
from tests.harness.triage.made_up import faulty
from tests.sampling import EVERY_OPERATOR, sample

FAULTS = {
    "always": lambda case, answer: True,
    "a long output": lambda case, answer: any(each.size > 5 for each in answer.outputs),
    "three axes": lambda case, answer: np.count_nonzero(np.array(case.tensor(0).shape) > 1) > 2,
    "no pattern": lambda case, answer: zlib.crc32(fingerprint(case).encode()) % 3 == 0,
}


def is_lost(steps, result):
    """Edits that undo each other lead through every mix of their values."""
    steps.add(result.case)
    return len(steps) > 500


@pytest.mark.parametrize("op", EVERY_OPERATOR)
def test_the_result_still_fails_and_is_no_larger(op):
    cases, shrunk = [each for each in sample(op, 400) if data_elements(each) < 300], 0
    for number, (name, fails) in enumerate(FAULTS.items()):
        examiner = faulty(fails)
        starts = (examiner.examine(case) for case in cases[number :: len(FAULTS)])
        for start in [each for each in starts if each.fails][:4]:
            steps = set()
            result = shrink(Trial(examiner, start), start, 600, partial(is_lost, steps))
            assert not is_lost(steps, result)
            assert fails(result.case, evaluate(result.case))
            assert size_of(result.case) <= size_of(start.case)
            assert cell_of(result.case) == cell_of(start.case)
            assert of_weight(result.traits, Weight.STRUCTURAL) <= start.traits.keys()
            if name == "always":
                # Many further operators have traits that take a few elements, such as a short part.
                most = 1 if op in DEFAULT_OPERATORS else 8
                assert result.case.tensor(0).size <= most and not result.case.is_graph
            shrunk += 1
    assert shrunk >= 12

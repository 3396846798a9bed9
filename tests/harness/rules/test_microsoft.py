"""The operators of com.microsoft raise no false alarm, and catch planted faults."""

from itertools import islice, permutations

import numpy as np
import pytest

from harness.api import judge
from reference import Case, evaluate, to_model
from reference.cells import usual_cell
from reference.traits import is_size
from strategies import matrix
from strategies.ops import RECIPES
from strategies.selection import select
from tests.backends import microsoft
from tests.simulated import runner_of
from tests.support import fuzz


def verdicts(name, most, flaw=None):
    for case, *_ in islice(matrix.batches(usual_cell(f"com.microsoft.{name}")), most):
        if evaluate(case).kind == "defined":
            yield judge(case, microsoft.run(*to_model(case), flaw))


@pytest.mark.parametrize("name", microsoft.KERNELS)
def test_a_right_kernel_passes(name):
    seen = set(verdicts(name, 30))
    assert "pass" in seen and seen <= {"pass", "inconclusive"}


@pytest.mark.parametrize(("flaw", "name"), microsoft.FAULTS.items())
def test_the_cases_of_check_show_a_planted_fault(flaw, name):
    assert "mismatch" in verdicts(name, 120, flaw)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_skip_may_be_added_in_any_order_and_in_16_bits(order):
    x, skip = np.float16([[[-2.998, -5.5, 0.5]]]), np.float16([[[0.1, 5.5, 4]]])
    bias, gamma = np.float16([0.5, -2.502, -6.496]), np.float16([99, 198, 297])
    total = sum((x, skip, bias)[at] for at in order).astype(np.float32)
    y = (total - total.mean()) / total.std() * gamma
    case = Case("com.microsoft.SkipLayerNormalization", 25, (x, skip, gamma, None, bias))
    assert judge(case, y.astype(np.float16)) in ("pass", "inconclusive")


def test_a_size_that_every_case_has_is_no_condition():
    def wrong(model, feeds, call):
        return [each + 1 for each in microsoft.run(model, feeds)]

    op = "com.microsoft.GroupQueryAttention"
    runner = runner_of(wrong, op=[op], shrink_time=2)
    runner.run([RECIPES[op].plainest(usual_cell(op))])
    assert runner.triage.known.causes(op)
    assert not any(is_size(name) for each in runner.triage.known.causes(op) for name in each.needs)


def test_they_are_a_group_and_no_part_of_all():
    own = {f"com.microsoft.{name}" for name in microsoft.KERNELS}
    assert set(select(["microsoft"]).operators) == own
    assert own.isdisjoint(select(["all"]).operators)


@pytest.mark.thorough
def test_onnx_runtime_agrees(tmp_path):
    """Its MatMulNBits has faults, which docs/findings.md lists."""
    names = (name for name in microsoft.KERNELS if name != "MatMulNBits")
    ops = [word for name in names for word in ("--op", f"com.microsoft.{name}")]
    ran = fuzz(tmp_path / "out", "ort-cpu", *ops, cases=400)
    assert ran.status == 0 and ran.summary["verdicts"]["pass"] > 150, ran.text

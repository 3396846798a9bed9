"""The judge, for your own tests. With `strategies.cases` and `reference`, this is the Python API.

docs/python.md has examples.
"""

from collections.abc import Callable, Sequence
from typing import Any

import onnx

from harness.target.outcome import Outcome
from harness.target.worker.runtime import failure_of, sole_output
from harness.target.worker.wire import unpack
from harness.verdict import judge as judging
from reference.case import Case
from reference.dtypes import Array
from reference.model import to_model
from reference.operators import evaluate
from reports.render.text import show_case, show_outcome

__all__ = ["assert_conforms", "judge"]

Backend = Callable[[onnx.ModelProto, dict[str, Array]], Sequence[Any]]


def _outcome(outputs: object) -> Outcome:
    ran = sole_output(outputs)
    return Outcome("output", None if ran.output is None else unpack(ran.output), fault=ran.fault)


def judge(case: Case, output: Array, *, exact: bool = False) -> str:
    """The verdict on an output: "pass", "mismatch", "unspecified" or "accepted-invalid".

    With `exact`, only the reference's own bits pass.
    """
    return judging.judge(evaluate(case), _outcome([output]), exact=exact).verdict


def assert_conforms(case: Case, backend: Backend, *, exact: bool = False) -> str:
    """Run a case on `backend(model, feeds)` in this process, and return the verdict.

    Raises AssertionError for a mismatch, or for an error on a defined case. A gap is no failure
    here: the verdict is then "unsupported" or "fallback". With `exact`, only the reference's own
    bits pass, and the backend must refuse what the reference refuses.
    """
    __tracebackhide__ = True
    answer, (model, feeds), cause = evaluate(case), to_model(case), None
    try:
        outcome = _outcome(backend(model, {name: each.copy() for name, each in feeds.items()}))
    except Exception as error:
        outcome, cause = Outcome(**failure_of(error)), error
    judgement = judging.judge(answer, outcome, exact=exact)
    if judgement.failed or (exact and judgement.verdict == "accepted-invalid"):
        lines = [f"{judgement.verdict}: {case.op} {judgement.symptom}", *show_case(case)]
        lines += [*show_outcome(answer, outcome.output, exact=exact), f"rule: {answer.reason}"]
        raise AssertionError("\n".join(lines)) from cause
    return judgement.verdict

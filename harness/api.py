"""The judge, for your own tests. With `strategies.cases` and `reference`, this is the Python API.

docs/python.md has examples.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import onnx

from harness.target.outcome import Outcome
from harness.target.worker.failures import failure_of, users_code
from harness.target.worker.runtime import Reply, reply_of, run_whole
from harness.target.worker.wire import pack, unpack
from harness.verdict import judge as judging
from reference import Case, evaluate, to_model
from reference.dtypes import Array
from reference.intervals.precision import profile_of
from reports.render.tensors import misfit, show_case, show_outcome

__all__ = ["assert_conforms", "judge"]

Backend = Callable[[onnx.ModelProto, dict[str, Array]], Sequence[Any]]


def _outcome(reply: Reply) -> Outcome:
    return Outcome("output", tuple(map(unpack, reply.outputs)), fault=reply.fault)


def _policy(exact: bool, precision: str | Sequence[str]) -> judging.Policy:
    names = [precision] if isinstance(precision, str) else precision
    return judging.Policy(exact, profile=profile_of(names))


def judge(
    case: Case,
    output: Array | Sequence[Array],
    *,
    exact: bool = False,
    precision: str | Sequence[str] = (),
) -> str:
    """The verdict on an output, or a list of all outputs: "pass", "mismatch", "unspecified",
    "inconclusive" or "accepted-invalid".

    With `exact`, only the reference's own bits pass. `precision` declares narrower arithmetic, such
    as "tf32".
    """
    outcome = _outcome(reply_of(output if isinstance(output, list | tuple) else [output]))
    return judging.judge(case, evaluate(case), outcome, _policy(exact, precision)).name


def assert_conforms(
    case: Case, backend: Backend, *, exact: bool = False, precision: str | Sequence[str] = ()
) -> str:
    """Run a case on `backend(model, feeds)` in this process, and return the verdict.

    Raises AssertionError for a mismatch, for an error on a defined case, and for a crash or hang of
    a runner that the backend starts. A gap is no failure here: the verdict is then "unsupported" or
    "fallback". `exact` and `precision` are as in `judge`, and with `exact` the backend must also
    refuse what the reference refuses.
    """
    __tracebackhide__ = True
    policy = _policy(exact, precision)
    answer, (model, feeds), cause = evaluate(case), to_model(case), None
    try:
        packed = {name: pack(each) for name, each in feeds.items()}
        with users_code():
            outcome = _outcome(run_whole(packed, partial(backend, model)))
    except Exception as error:
        outcome, cause = Outcome(**failure_of(error)), error
    verdict = judging.judge(case, answer, outcome, policy)
    if verdict.fails:
        lines = [f"{verdict.name}: {case.op} {verdict.symptom.id}", *show_case(case)]
        lines += show_outcome(evaluate(case, policy.profile), outcome.outputs, exact=exact)
        lines += filter(None, [misfit(answer.outputs, outcome.outputs), f"rule: {answer.reason}"])
        lines += [f"stderr: {line}" for line in outcome.stderr.splitlines()]
        raise AssertionError("\n".join(lines)) from cause
    return verdict.name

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
from reports.render.tensors import misfit, show_case, show_outcome

__all__ = ["assert_conforms", "judge"]

Backend = Callable[[onnx.ModelProto, dict[str, Array]], Sequence[Any]]


def _outcome(reply: Reply) -> Outcome:
    return Outcome("output", tuple(map(unpack, reply.outputs)), fault=reply.fault)


def judge(case: Case, output: Array | Sequence[Array], *, exact: bool = False) -> str:
    """The verdict on an output, or a list of all outputs: "pass", "mismatch", "unspecified" or
    "accepted-invalid". With `exact`, only the reference's own bits pass."""
    outcome = _outcome(reply_of(output if isinstance(output, list | tuple) else [output]))
    return judging.judge(case, evaluate(case), outcome, judging.Policy(exact)).name


def assert_conforms(case: Case, backend: Backend, *, exact: bool = False) -> str:
    """Run a case on `backend(model, feeds)` in this process, and return the verdict.

    Raises AssertionError for a mismatch, for an error on a defined case, and for a crash or hang of
    a runner that the backend starts. A gap is no failure here: the verdict is then "unsupported" or
    "fallback". With `exact`, only the reference's own bits pass, and the backend must refuse what
    the reference refuses.
    """
    __tracebackhide__ = True
    answer, (model, feeds), cause = evaluate(case), to_model(case), None
    try:
        packed = {name: pack(each) for name, each in feeds.items()}
        with users_code():
            outcome = _outcome(run_whole(packed, partial(backend, model)))
    except Exception as error:
        outcome, cause = Outcome(**failure_of(error)), error
    verdict = judging.judge(case, answer, outcome, judging.Policy(exact))
    if verdict.fails:
        lines = [f"{verdict.name}: {case.op} {verdict.symptom}", *show_case(case)]
        lines += show_outcome(answer, outcome.outputs, exact=exact)
        lines += filter(None, [misfit(answer.outputs, outcome.outputs), f"rule: {answer.reason}"])
        lines += [f"stderr: {line}" for line in outcome.stderr.splitlines()]
        raise AssertionError("\n".join(lines)) from cause
    return verdict.name

"""From an answer and an outcome to a verdict."""

import re
from dataclasses import dataclass

from harness.target.outcome import Outcome
from reference.answer import Answer
from reference.compare import wrong_elements
from reference.dtypes import identical

GAPS = frozenset({"unsupported", "fallback"})
FAILURES = frozenset({"mismatch", "refused", "crash", "timeout", "opset-hole"})

_SYMPTOMS = {
    "crash": "crashes",
    "timeout": "hangs",
    "unsupported": "is not implemented",
    "fallback": "runs on another device",
}
# What differs between two cases that meet the same error: paths, shapes, types, modes and numbers.
_PARTICULARS = re.compile(
    r"\S*[/\\]\S*|\[[^\[\]]*\]|<[^<>]*>|\{[^{}]*\}|\([-\d, .?]*\)|'[^' ]*'|\S*\d\S*"
    r"|\b(?:float|double|half|bool|string|object|(?:bi)?linear|nearest|(?:bi)?cubic)\b"
)


@dataclass(frozen=True)
class Judgement:
    """`symptom` is the same for all cases that fail in the same way."""

    verdict: str
    symptom: str = ""
    is_identical: bool = False

    @property
    def failed(self) -> bool:
        return self.verdict in FAILURES


def judge(answer: Answer, outcome: Outcome, *, exact: bool) -> Judgement:
    """`exact` holds a target to the reference's every bit, and to its refusals."""
    if outcome.status in _SYMPTOMS:
        return Judgement(outcome.status, _SYMPTOMS[outcome.status])
    if outcome.status == "error":
        if answer.kind == "defined" or (exact and answer.output is not None):
            return Judgement("refused", f"raises {gist(outcome.message)}")
        return Judgement("pass" if answer.kind == "invalid" else "unspecified")
    if answer.output is None:
        if answer.kind == "invalid" or exact:
            return Judgement("accepted-invalid", "returns a result that it should refuse")
        return Judgement("unspecified")

    allowed = "pass" if answer.kind == "defined" else "unspecified"
    actual = outcome.output
    if actual is None:
        return Judgement("mismatch", outcome.fault)
    if actual.shape != answer.output.shape:
        return Judgement("mismatch", "returns the wrong shape")
    if actual.dtype != answer.output.dtype:
        return Judgement("mismatch", "returns the wrong type")
    is_identical = identical(actual, answer.output)
    if not is_identical and wrong_elements(answer, actual, exact=exact).any():
        deviation = answer.leeway.diagnose(actual) if answer.leeway and not exact else None
        return Judgement("mismatch", deviation or "returns wrong values")
    if outcome.fault:
        return Judgement("mismatch", outcome.fault)
    return Judgement(allowed, is_identical=is_identical)


def gist(message: str) -> str:
    """An error's type and its last words, without the particulars of the case."""
    kind, _, text = message.partition(": ")
    text = text.rpartition("Status Message:")[2]
    for _ in range(2):  # Brackets nest.
        text = _PARTICULARS.sub(" ", text)
    words = re.findall(r"[^\W\d]+", text)
    return f"{kind}: {' '.join(words[-14:])}".removesuffix(": ")

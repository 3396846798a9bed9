"""Putting cases to a target, and having them judged."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from harness.target.outcome import Outcome
from harness.target.supervisor import Supervisor
from harness.verdict.judge import Policy, Verdict, judge
from harness.verdict.probe import Probe
from reference.answer import Answer
from reference.case import Case
from reference.graph import evaluate
from reference.model import StoredModel, feeds_of, model_of
from reference.traits import Setting, Traits
from reports.record.cause import GAPS
from strategies import profile

_REMEMBERED_CASES = 16


@dataclass(frozen=True, eq=False)
class Result:
    case: Case
    answer: Answer
    outcome: Outcome
    verdict: Verdict

    @property
    def fails(self) -> bool:
        return self.verdict.fails

    @property
    def failure(self) -> tuple[str, str, str]:
        return self.case.op, self.verdict.name, self.verdict.symptom

    @property
    def is_gap(self) -> bool:
        return self.verdict.name in (*GAPS, "opset-hole")

    @property
    def hangs(self) -> bool:
        return self.verdict.name == "timeout"

    @property
    def is_evidence(self) -> bool:
        """Whether it says anything about support: a defined, lone node that was not folded away."""
        is_lone = not (self.case.is_graph or self.outcome.rewritten)
        return is_lone and self.answer.kind == "defined"

    @cached_property
    def traits(self) -> Traits:
        return profile.traits(self.case, self.answer)

    @cached_property
    def settings(self) -> dict[str, Setting]:
        return profile.settings(self.case)


class Examiner:
    def __init__(self, supervisor: Supervisor, probe: Probe, policy: Policy) -> None:
        self._supervisor, self._probe, self._policy = supervisor, probe, policy
        self.has_optimiser = supervisor.info.optimization not in ("", "none")
        # For finding the culprit when a case crashes only because of an earlier one.
        self.recent: deque[Case] = deque(maxlen=_REMEMBERED_CASES)

    def examine(
        self,
        cases: Sequence[Case],
        *,
        stored: StoredModel | None = None,
        optimise: bool = True,
        seconds: float | None = None,
    ) -> list[Result]:
        """A result for each case, up to the first that hangs.

        `cases` differ only in their feeds. `stored` is run as it is, in place of our own model.
        """
        answers, op = [evaluate(case) for case in cases], cases[0].op
        model = stored.model if stored else model_of(cases[0], answers[0].outputs)
        feeds = [stored.feeds] if stored else [feeds_of(case) for case in cases]
        outcomes = self._supervisor.run(op, model, feeds, optimise=optimise, seconds=seconds)
        self.recent.extend(cases)
        results: list[Result] = []
        for case, answer, fed, outcome in zip(cases, answers, feeds, outcomes, strict=False):
            # A model that did not load has failed all its cases for one reason.
            if not (outcome.at_load and results and results[-1].answer.kind == answer.kind):
                facts = self._probe.facts(case, answer, outcome)
            verdict = judge(answer, outcome, self._policy, facts)
            is_wrong = verdict.name in ("mismatch", "refused")
            if is_wrong and case.is_graph and optimise and self.has_optimiser:
                (plain,) = self._supervisor.run(op, model, [fed], optimise=False)
                verdict = judge(answer, outcome, self._policy, replace(facts, unoptimised=plain))
            if facts.runs_at:
                hint = f"The same case runs on the device at opset {facts.runs_at}."
                outcome = replace(outcome, message=f"{hint} {outcome.message}")
            results.append(Result(case, answer, outcome, verdict))
        return results

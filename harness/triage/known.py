"""The causes that a runner knows of, from the baseline and from its own run."""

from collections import Counter
from dataclasses import dataclass, field

from harness.verdict.examiner import Result
from reference.case import Case
from reference.graph import evaluate
from reports.record import identity
from reports.record.baseline import Baseline, Entry
from reports.record.cause import Cause
from strategies import profile
from strategies.ops import RECIPES

# A hang costs the whole timeout, so one is enough to skip its like; a crash costs only a restart.
_FAILURES_BEFORE_SKIPPING = {"timeout": 1, "crash": 8}


def _is_power(number: int, base: int) -> bool:
    return any(number == base**power for power in range(number.bit_length()))


@dataclass
class Known:
    """A cause, and how the cases that meet it have fared."""

    cause: Cause
    entry: Entry | None = None
    failed: int = 0
    tried: int = 0
    skipped: int = 0
    extras_seen: Counter[str] = field(default_factory=Counter)

    @property
    def is_costly(self) -> bool:
        return self.cause.verdict in _FAILURES_BEFORE_SKIPPING

    def extras(self, result: Result) -> frozenset[str]:
        return identity.extras(self.cause, result.traits, RECIPES[self.cause.op].implies)

    def is_worth_a_closer_look(self, result: Result) -> bool:
        """True the 1st, 4th, 16th... time that an extra trait is seen, and less often if costly."""
        extras = self.extras(result)
        self.extras_seen.update(extras)
        base, head_start = (16, 1) if self.is_costly else (4, 0)
        return any(_is_power(self.extras_seen[name] + head_start, base) for name in extras)

    def skips(self) -> bool:
        """Whether to skip a case that meets this cause.

        A few still run, and skipping stops if most of those pass: a cause may be wider than its
        fault.
        """
        enough = _FAILURES_BEFORE_SKIPPING[self.cause.verdict]
        passed = self.tried + 1 - self.failed  # The first failure was not tried, but found.
        if self.failed >= enough and passed < self.failed:
            self.skipped += 1
            is_hang = self.cause.verdict == "timeout"
            if not (_is_power(self.skipped + 1, 16) if is_hang else self.skipped % 32 == 0):
                return True
        self.tried += 1
        return False


class KnownCauses:
    def __init__(self, baseline: Baseline) -> None:
        self._all = [Known(cause, entry) for entry in baseline.entries for cause in entry.causes]

    def add(self, cause: Cause) -> Known:
        self._all.append(Known(cause))
        return self._all[-1]

    def failing_like(self, failure: tuple[str, str, str]) -> list[Known]:
        return [each for each in self._all if each.cause.failure == failure]

    def match(self, result: Result, failure: tuple[str, str, str] | None = None) -> Known | None:
        """The most specific cause that the result meets, of those with its failure or this one."""
        met = [
            each
            for each in self.failing_like(failure or result.failure)
            # Traits are costly, and are not worked out for a cause that needs none.
            if each.cause.is_met(result.traits if each.cause.needs else (), result.settings)
        ]
        return max(met, key=lambda each: len(each.cause.needs), default=None)

    def account_for(self, result: Result) -> bool:
        known = self.match(result)
        return known is not None and not known.extras(result)

    def skipping(self, case: Case) -> Known | None:
        """The crash or hang that the case would most likely only repeat, if it is to be skipped."""
        costly = [k for k in self._all if k.is_costly and k.failed and k.cause.op == case.op]
        settings = profile.settings(case) if costly else {}
        costly = [each for each in costly if each.cause.admits(settings)]
        traits = profile.traits(case, evaluate(case)) if costly else {}
        return next((k for k in costly if k.cause.is_met(traits, settings) and k.skips()), None)

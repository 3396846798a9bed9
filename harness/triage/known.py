"""The causes that a runner knows of, from the baseline and from its own run."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from harness.verdict.examiner import Result
from reference.case import Case
from reference.operators import evaluate
from reference.traits import Weight, of_weight
from reports.record.baseline import Baseline, Entry
from reports.record.cause import Cause
from strategies.families import FAMILIES
from strategies.generic import traits as explaining

# Added to the symptom of a failure that does not repeat.
FLAKY = " now and then"


def _is_power(number: int, base: int) -> bool:
    return any(number == base**power for power in range(number.bit_length()))


@dataclass
class Known:
    """A cause, and how the cases that meet it have fared."""

    cause: Cause
    entry: Entry | None = None
    failed: int = 0
    run: int = 0
    skipped: int = 0
    extras_seen: Counter[str] = field(default_factory=Counter)

    @property
    def is_costly(self) -> bool:
        return self.cause.verdict in ("crash", "timeout")

    def extras(self, result: Result) -> frozenset[str]:
        """What a failure has that this cause does not need, and another fault might."""
        if not self.cause.has_vague_symptom:
            return frozenset()
        # More of what it already needs is nothing else: a wider type just fails further out.
        implies = FAMILIES[self.cause.op].implies
        needed = of_weight(self.cause.needs, Weight.STRUCTURAL)
        extras = of_weight(result.traits, Weight.STRUCTURAL).difference(self.cause.needs)
        return frozenset(name for name in extras if needed.isdisjoint(implies.get(name, ())))

    def is_worth_a_closer_look(self, result: Result) -> bool:
        """True ever more rarely for each extra trait."""
        extras = self.extras(result)
        self.extras_seen.update(extras)
        base = 16 if self.is_costly else 4
        return any(_is_power(self.extras_seen[name] + self.is_costly, base) for name in extras)

    def spares(self) -> bool:
        """Whether to skip a case that meets this cause.

        Some always run, and skipping stops if those pass: a cause may be wider than its fault.
        """
        if self.cause.verdict == "timeout":
            is_likely, is_probe = self.failed > 0.9 + self.run / 5, _is_power(self.skipped + 2, 16)
        else:
            is_likely, is_probe = self.failed > max(8, self.run / 2), self.skipped % 32 == 31
        self.skipped += is_likely
        self.run += is_probe or not is_likely
        return is_likely and not is_probe


class KnownCauses:
    def __init__(self, baseline: Baseline) -> None:
        self._all = [Known(cause, entry) for entry in baseline.entries for cause in entry.causes]

    def add(self, cause: Cause) -> Known:
        self._all.append(Known(cause))
        return self._all[-1]

    def failing_like(self, failure: tuple[str, str, str]) -> Iterator[Known]:
        return (each for each in self._all if each.cause.failure == failure)

    def match(self, result: Result, *, is_flaky: bool = False) -> Known | None:
        """The most specific cause that the failure meets."""
        op, verdict, symptom = result.failure
        met = [
            each
            for each in self.failing_like((op, verdict, symptom + FLAKY * is_flaky))
            # Traits are costly, and are not worked out for a cause that needs none.
            if each.cause.is_met(result.traits if each.cause.needs else (), result.settings)
        ]
        return max(met, key=lambda each: len(each.cause.needs), default=None)

    def account_for(self, result: Result) -> bool:
        known = self.match(result)
        return known is not None and not known.extras(result)

    def sparing(self, case: Case) -> Known | None:
        """The crash or hang that the case would most likely only repeat, if it is to be skipped."""
        costly = [k for k in self._all if k.is_costly and k.failed and k.cause.op == case.op]
        settings = explaining.settings(case) if costly else {}
        costly = [each for each in costly if each.cause.admits(settings)]
        traits = explaining.traits(case, evaluate(case)) if costly else {}
        return next((k for k in costly if k.cause.is_met(traits, settings) and k.spares()), None)

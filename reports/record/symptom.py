"""How a case fails, in words that depend neither on the case nor on the build."""

from dataclasses import dataclass, replace
from functools import cached_property

from reference import answer
from reference.registry import OPERATORS

_NOW_AND_THEN, _UNLIKE_BASELINE = " now and then", ", unlike in the baseline"
_DEVIATIONS = {answer.PRECISION_ONLY, *(x for each in OPERATORS.values() for x in each.deviations)}


@dataclass(frozen=True)
class Symptom:
    """`text` completes a sentence about an operator. `detail` is the gist of the target's error."""

    text: str = ""
    detail: str = ""
    is_flaky: bool = False
    is_unlike_baseline: bool = False

    @cached_property
    def id(self) -> str:
        """Baselines store it, so a change in it makes known faults new."""
        return self.phrase(f"{self.text}: {self.detail}" if self.detail else self.text)

    @staticmethod
    def parse(id_: str) -> "Symptom":
        rest = id_.removesuffix(_UNLIKE_BASELINE)
        steady = rest.removesuffix(_NOW_AND_THEN)
        text, _, detail = steady.partition(": ")
        return Symptom(text, detail, steady != rest, rest != id_)

    def phrase(self, words: str) -> str:
        """Other words for what happens, with what this symptom says of when."""
        return words + _NOW_AND_THEN * self.is_flaky + _UNLIKE_BASELINE * self.is_unlike_baseline

    @property
    def flaky(self) -> "Symptom":
        return replace(self, is_flaky=True)

    @cached_property
    def steady(self) -> "Symptom":
        return replace(self, is_flaky=False)

    @property
    def unlike_baseline(self) -> "Symptom":
        return replace(self, is_unlike_baseline=True)

    @property
    def needs_a_past(self) -> bool:
        return self in (AFTER_RERUN, AFTER_OTHER_MODEL)

    @property
    def names_its_fault(self) -> bool:
        """Other symptoms only say how the fault happened to show."""
        return self.needs_a_past or self == REWRITTEN_WRONGLY

    @property
    def is_deviation(self) -> bool:
        """Whether it is a well-known mistake, which any wrong result may look like by chance."""
        return self.id in _DEVIATIONS


NONE = Symptom()
WRONG_VALUES, HANGS = Symptom("returns wrong values"), Symptom("hangs")
PRECISION_ONLY = Symptom(answer.PRECISION_ONLY)
# Without a detail, these two stand for every refusal or crash.
REFUSES, CRASHES = Symptom("refuses a valid case"), Symptom("crashes")
REWRITTEN_WRONGLY = Symptom("goes wrong when the optimiser rewrites the graph")
AFTER_RERUN = Symptom("goes wrong when a loaded model is run again")
AFTER_OTHER_MODEL = Symptom("goes wrong after another model has run")
# Wrong results of any kind, in a case that is sometimes right.
VARIES = Symptom("returns another result", is_flaky=True)

"""The conditions under which a fault shows. They identify it across cases, seeds and runs."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from reference.cells import Cell
from reference.traits import Setting, Traits, Weight

Where = Mapping[str, tuple[Setting, ...]]

# Those that a finding can have, the worst first.
VERDICTS = (
    *("crash", "timeout", "mismatch", "refused", "opset-hole"),
    *("fallback", "unsupported", "accepted-invalid"),
)
GAPS = ("fallback", "unsupported")
GAP_VERDICTS = (*GAPS, "opset-hole")
WRONG_VALUES, HANGS = "returns wrong values", "hangs"
REWRITTEN_WRONGLY = "goes wrong when the optimiser rewrites the graph"
AFTER_RERUN = "goes wrong when a loaded model is run again"
AFTER_OTHER_MODEL = "goes wrong after another model has run"
# These say what the fault is. Other symptoms only say how it happened to show.
NAMED_SYMPTOMS = (REWRITTEN_WRONGLY, AFTER_RERUN, AFTER_OTHER_MODEL)
# These two are added to a symptom.
UNLIKE_BASELINE, FLAKY = ", unlike in the baseline", " now and then"
# Wrong results of any kind, in a case that is sometimes right.
VARIES = "returns another result" + FLAKY


def flaky(symptom: str) -> str:
    return symptom + FLAKY


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]


@dataclass(frozen=True)
class Hints:
    """What the diagnosis saw beyond a cause's conditions. It only serves their wording."""

    # Settings whose other values never gave a result, as the target lacks or refuses them. Other
    # ranks may also be unable to have the traits.
    moot: tuple[str, ...] = ()
    # The size of the smallest failing case's largest tensor, and the power of two from which its
    # values fail. 0 where the cause needs no size, or no large value.
    elements: int = 0
    exponent: int = 0


@dataclass(frozen=True)
class Cause:
    """A case meets it if it has every trait in `needs`, and each setting that `where` names has one
    of the listed values."""

    op: str
    verdict: str
    symptom: str
    needs: Traits
    where: Where
    hints: Hints = field(default=Hints(), compare=False)

    @cached_property
    def key(self) -> str:
        return digest([*self.failure, sorted(self.needs), self.where])

    @property
    def failure(self) -> tuple[str, str, str]:
        return self.op, self.verdict, self.symptom

    @property
    def is_flaky(self) -> bool:
        return self.symptom.endswith(FLAKY)

    @property
    def is_one_case(self) -> bool:
        """Whether nothing was varied, so that the cause only describes its case."""
        has_all = {"type", "opset", "rank", "shapes"} <= self.where.keys()
        return has_all and all(len(values) == 1 for values in self.where.values())

    @property
    def lacks_types(self) -> bool:
        """Whether the target refuses some types whatever the case, as far as it runs any."""
        is_plain = not self.symptom.endswith((FLAKY, UNLIKE_BASELINE, *NAMED_SYMPTOMS))
        others = self.needs or self.where.keys() - {"type", "opset", *self.hints.moot}
        return self.verdict == "refused" and is_plain and "type" in self.where and not others

    def admits(self, settings: Mapping[str, Setting]) -> bool:
        return all(settings[name] in some for name, some in self.where.items() if name in settings)

    def covers(self, cell: Cell) -> bool:
        return self.op == cell.op and self.admits(cell._asdict())

    def is_met(self, traits: Collection[str], settings: Mapping[str, Setting]) -> bool:
        return all(name in traits for name in self.needs) and self.admits(settings)

    def conditions(self, verdict: str) -> dict[str, Any]:
        """As stored under a finding or an entry that has `verdict`."""
        hints = {name: value for name, value in vars(self.hints).items() if value}
        return {
            **({} if self.verdict == verdict else {"verdict": self.verdict}),
            "symptom": self.symptom,
            "needs": {name: weight.name.lower() for name, weight in self.needs.items()},
            "where": self.where,
            **({"hints": hints} if hints else {}),
        }


def parse_cause(failure: Mapping[str, Any], conditions: Mapping[str, Any]) -> Cause:
    verdict = conditions.get("verdict", failure["verdict"])
    if verdict not in VERDICTS:
        raise ValueError(f"the verdict {verdict!r} is not one of {', '.join(VERDICTS)}")
    return Cause(
        str(failure["op"]),
        verdict,
        str(conditions["symptom"]),
        {str(name): Weight[weight.upper()] for name, weight in conditions["needs"].items()},
        {str(name): tuple(some) for name, some in conditions["where"].items()},
        _parse_hints(conditions.get("hints", {})),
    )


def _parse_hints(document: Mapping[str, Any]) -> Hints:
    moot = tuple(map(str, document.get("moot", ())))
    return Hints(moot, int(document.get("elements", 0)), int(document.get("exponent", 0)))

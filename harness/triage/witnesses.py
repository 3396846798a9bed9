"""Choosing the cases that a baseline keeps as evidence: few, small, and as unlike as can be."""

import contextlib
import time
import zlib
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from harness.deadline import OutOfTime
from harness.triage.confirm import Confirmer
from harness.triage.shrink import size_of
from harness.verdict.examiner import Examiner, Result, Setup
from reference.traits import Setting, Traits, Weight
from reports.record.cause import Cause
from reports.record.evidence import can_keep, parse_witness, periodic, witness_of

Keys = frozenset[Hashable]

# Passes that meet a cause are where it could hide another fault. Beyond those that differ in a
# trait or a setting, each cause keeps up to this many.
_SAMPLE_FOR_A_CAUSE = 24
# A cause keeps a wrong result of each of these sizes, so that a change in what is wrong shows.
_WRONG_SIZES = (1, 2, 6, 16, 48)


def keys_of(
    witness: str, traits: Traits, settings: Mapping[str, Setting], causes: Iterable[Cause]
) -> Keys:
    """What a passing case shows: each of its features in its mode, its type and each cause met."""
    features = [*traits, *settings.items()]
    broad = [
        settings["rank"],
        *(name for name, weight in traits.items() if weight == Weight.STRUCTURAL),
    ]
    keys: set[Hashable] = {(settings["opset"], each) for each in broad}
    keys |= {(settings.get("mode"), each) for each in features}
    keys |= {(settings["type"], each) for each in [*traits, settings["rank"], settings.get("mode")]}
    for cause in (each for each in causes if each.is_met(traits, settings)):
        sample = zlib.crc32(witness.encode()) % _SAMPLE_FOR_A_CAUSE
        keys |= {(cause.key, each) for each in [*features, sample]}
    return frozenset(keys)


def cover(candidates: Mapping[str, Keys]) -> list[str]:
    """Few witnesses that show all that the candidates do, those that show most first."""
    chosen, left = [], dict(candidates)
    while left:
        best = max(left, key=lambda witness: (len(left[witness]), -len(witness)))
        shown = left.pop(best)
        chosen.append(best)
        left = {witness: rest for witness, keys in left.items() if (rest := keys - shown)}
    return chosen


class Witnesses:
    """`samples` counts, for one case of each form, the causes that it met and whether it passed."""

    def __init__(self, examiner: Examiner, confirmer: Confirmer) -> None:
        self._examiner, self._confirmer = examiner, confirmer
        self._seen: set[Hashable] = set()
        self._candidates: dict[str, Keys] = {}
        self._wrong: list[Result] = []
        self.samples: Counter[str] = Counter()

    def offer(self, result: Result, causes: Sequence[Cause]) -> None:
        """`causes` are those of its operator."""
        if result.is_gap or result.outcome.rewritten or not result.answer.outputs:
            return
        met = [each for each in causes if each.is_met(result.traits, result.settings)]
        self.samples.update(f"{each.key} {'fail' if result.fails else 'pass'}" for each in met)
        if result.verdict.name == "pass" and can_keep(result.case):
            witness = witness_of(result.case)
            keys = frozenset(
                (result.case.op, each)
                for each in keys_of(witness, result.traits, result.settings, met)
            )
            if not keys <= self._seen:
                self._seen |= keys
                self._candidates[witness] = keys

    def offer_near(self, cause: Cause, passed: Sequence[Result]) -> None:
        """The last cases that passed while a cause was worked out. Those that meet it tell most."""
        passed = [each for each in passed if can_keep(each.case)]
        inside = [each for each in passed if cause.is_met(each.traits, each.settings)]
        for each in [*inside[-_SAMPLE_FOR_A_CAUSE:], *passed[-_SAMPLE_FOR_A_CAUSE // 4 :]]:
            witness = witness_of(each.case)
            self._candidates[witness] = frozenset([witness])

    def offer_wrong(self, cause: Cause, result: Result) -> None:
        size = sum(each.size for each in result.outcome.outputs)
        band = next((each for each in _WRONG_SIZES if 0 < size <= each), None)
        is_small = band and size_of(result.case) < 4 * _WRONG_SIZES[-1] and not result.setup.past
        if is_small and can_keep(result.case) and (cause.key, band) not in self._seen:
            self._seen.add((cause.key, band))
            self._wrong.append(result)

    def take(self, seconds: float) -> tuple[str, ...]:
        """The witnesses since the last call. Each is run as it will be kept, while time lasts."""
        proven: list[str] = []
        with contextlib.suppress(OutOfTime):
            for witness in self._proved(seconds):
                proven.append(witness)
        self._candidates, self._wrong = {}, []
        return tuple(proven)

    def _proved(self, seconds: float) -> Iterator[str]:
        deadline = time.monotonic() + seconds
        for witness in cover(self._candidates):
            if time.monotonic() < deadline:
                (result,) = self._examiner.examine([parse_witness(witness)[0]])
                if result.verdict.name == "pass":
                    yield witness
        for earlier in self._wrong:
            if time.monotonic() < deadline + seconds:
                result = self._confirmer.repeat(periodic(earlier.case), Setup(), 1).shown
                if result.failure == earlier.failure:
                    yield witness_of(result.case, result.outcome.outputs)

"""How one case fares on each build, and when that can be trusted.

A fault that reads stray memory passes or fails by luck, which may change with each run, each
worker, what the worker ran before, or each launch. A regression must hold through all of these.
"""

from collections import Counter, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from harness.run.compare.build import Build, is_worse_than_a_pass, passes
from harness.triage.confirm import MOST
from harness.verdict.examiner import Batch, Result, Setup
from reference.case import Case, fingerprint
from reports.record.builds import FAILS, FLAKY, GAP, OTHER, PASSES, Origin

_RUNS_PER_WORKER, _WORKERS, _LAUNCHES = 2, 6, 2
# The lengths of the pasts after which the build before must still pass.
_PASTS = (6, 24)
# With less time than this, one further launch must do.
_SECONDS_FOR_LAUNCHES = 4
# If both builds have a flaky fault, so many launches of one fail before any of the other once in
# a thousand times. A failure that is too rare to show in one launch in four is given up.
_FAILING_LAUNCHES, _LAUNCHES_PER_FAILURE = 10, 4
# Stray memory may give these. A refusal or a gap is the runtime's own decision.
_BY_LUCK = {"mismatch", "crash", "timeout"}


@dataclass(frozen=True)
class Question:
    """A case that had one of these verdicts on the build at this place."""

    case: Case
    setup: Setup
    verdicts: Collection[str]
    build: int
    is_flaky: bool = False

    def fate(self, results: Sequence[Result], build: int) -> str:
        passed = sum(map(passes, results))
        if passed == len(results) and build != self.build:
            return PASSES
        if passed or (self.is_flaky and any(each.fails for each in results)):
            return FLAKY
        if any(each.verdict.name in self.verdicts for each in results):
            return FAILS
        return GAP if all(each.is_gap for each in results) else OTHER


class Fates:
    """`recent` are cases that passed on every build lately, for a caller to fill."""

    def __init__(self, builds: Sequence[Build]) -> None:
        self._builds = builds
        self.recent: deque[Case] = deque(maxlen=max(_PASTS))
        self._overturned: Counter[str] = Counter()
        self._proven: set[tuple[int, str, frozenset[str]]] = set()
        self._flaky: dict[tuple[int, str, int], Origin] = {}

    def of(self, asked: Question) -> Origin:
        if not asked.is_flaky:
            return self._worked_out(asked)
        # A race is reported anew, with the same case, for each type and mode that shows it.
        key = asked.build, fingerprint(asked.case), len(asked.setup.past)
        if key not in self._flaky:
            self._flaky[key] = self._worked_out(asked)
        return self._flaky[key]

    def _worked_out(self, asked: Question) -> Origin:
        results: list[list[Result]] = [[] for _ in self._builds]

        def origin() -> Origin:
            return Origin(asked.build, tuple(asked.fate(r, at) for at, r in enumerate(results)))

        times = MOST // _WORKERS if asked.is_flaky else _RUNS_PER_WORKER
        for _ in range(_WORKERS):
            for build, own in zip(self._builds, results, strict=True):
                # Each run of a hang costs the whole timeout, and a flaky case has shown enough.
                if len({*map(passes, own)}) < 2 and not any(each.hangs for each in own):
                    own += build.afresh(asked.case, asked.setup, times)
            if PASSES not in origin().fates:
                break
        if asked.is_flaky and asked.build and origin().fates[asked.build - 1] == PASSES:
            return self._of_flaky(asked, origin())
        if origin().is_regression:
            results[asked.build - 1] += self._after_others(asked)
        kind = asked.build, asked.case.op, frozenset(asked.verdicts)
        if origin().is_regression and kind not in self._proven:
            # Each suspect is one more draw, so each that luck has explained raises the bar.
            for _ in range(_LAUNCHES * (1 + self._overturned[asked.case.op])):
                for place in (asked.build - 1, asked.build):
                    self._builds[place].relaunch()
                    results[place] += self._builds[place].afresh(asked.case, asked.setup, 1)
                if not origin().is_regression:
                    self._overturned[asked.case.op] += 1
                    return origin()
                is_late = self._builds[asked.build].deadline.left < _SECONDS_FOR_LAUNCHES
                if is_late or _BY_LUCK.isdisjoint(asked.verdicts):
                    break
            self._proven.add(kind)
        return origin()

    def _of_flaky(self, asked: Question, so_far: Origin) -> Origin:
        """A race that a build brought fails there in launch after launch, and never before it."""
        fates, launches, failures = list(so_far.fates), 0, 0
        own = self._builds[asked.build]
        while failures < _FAILING_LAUNCHES:
            is_rare = launches >= _LAUNCHES_PER_FAILURE * (failures + 1)
            if is_rare or own.deadline.left < _SECONDS_FOR_LAUNCHES:
                return Origin(asked.build, tuple(fates))
            launches, failures = launches + 1, failures + _fails_in_a_launch(own, asked)
            for place, build in enumerate(self._builds):
                if fates[place] == PASSES and _fails_in_a_launch(build, asked):
                    fates[place] = FLAKY
            if fates[asked.build - 1] != PASSES:
                return Origin(asked.build, tuple(fates))
        if all(map(passes, self._after_others(asked))):
            fates[asked.build] = FAILS
        else:
            fates[asked.build - 1] = FLAKY
        return Origin(asked.build, tuple(fates))

    def _after_others(self, asked: Question) -> list[Result]:
        """The case on the build before, in a worker whose memory has been used."""
        if asked.setup.past or _BY_LUCK.isdisjoint(asked.verdicts):
            return []
        runs = tuple(Batch([each]).runs[0] for each in self.recent)
        setups = (replace(asked.setup, past=runs[-length:]) for length in _PASTS)
        before = self._builds[asked.build - 1]
        return [result for setup in setups for result in before.afresh(asked.case, setup, 1)]


def _fails_in_a_launch(build: Build, asked: Question) -> bool:
    build.relaunch()
    runs = (build.examiner.examine([asked.case], asked.setup)[0] for _ in range(MOST))
    return any(map(is_worse_than_a_pass, runs))

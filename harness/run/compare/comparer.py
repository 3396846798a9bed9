"""The runner of the last build, which gives each of its cases to the earlier builds too."""

import math
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from harness.deadline import OutOfTime
from harness.events import Emit, Event, Found, Gap, OfBuild, Unproven
from harness.run.compare.build import Build, passes
from harness.run.compare.regressions import Regressions
from harness.run.runner import Options, Runner
from harness.verdict.examiner import AS_USUAL, Batch, Result, Setup
from reference.case import Case

# Of a given time, this much is kept back to decide what the last cases have shown.
_SHARE_KEPT_BACK, _LEAST_KEPT_BACK = 0.15, 3

Models = Sequence[Batch]


class Comparer(Build):
    """Only the last build steers a search, so every build gets the same cases."""

    def __init__(self, earlier: Sequence[Options], options: Options, emit: Emit) -> None:
        self._emit_plainly, self._entries = emit, options.baseline.entries
        # A task stays here until it is done, so one that time cut off is taken up again.
        self._tasks: deque[Callable[[], None]] = deque()
        self._end = math.inf
        self._earlier: list[Build] = []
        try:
            for place, each in enumerate(earlier):
                self._earlier.append(Build(each, partial(self._relay, place), place))
            super().__init__(options, partial(self._relay, len(earlier)), len(earlier))
        except BaseException:
            self._close_earlier()
            raise
        self._builds = [*self._earlier, self]
        self._regressions = Regressions(self._builds, options.shrink_seconds, emit)

    def _relay(self, build: int, event: Event) -> None:
        # An operator that a build lacks is a matter of support, which is compared case by case.
        if not isinstance(event, Gap):
            self._emit_plainly(OfBuild(build, event))
        if isinstance(event, Found):
            # It comes first, since the cases that wait are likely to be counted under it.
            self._tasks.appendleft(partial(self._regressions.replay, event.finding, build))

    def run(
        self, cases: Sequence[Case], setup: Setup = AS_USUAL, *, count: bool = True
    ) -> list[Result]:
        results = super().run(cases, setup, count=count)
        self._follow([Batch(cases)], [results], lambda b: [b.run(cases, setup, count=count)])
        return results

    def run_many(
        self, models: Models, passed_before: Collection[Case] = ()
    ) -> Iterator[dict[int, list[Result]]]:
        """The earlier builds follow a whole step at once, so that they can pack it too."""
        for step in super().run_many(models, passed_before):
            done = [models[at] for at in step]
            self._follow(done, list(step.values()), partial(_run_all, done))
            yield step

    def _follow(
        self, models: Models, own: list[list[Result]], run: Callable[[Build], list[list[Result]]]
    ) -> None:
        results: list[list[list[Result]]] = []

        def run_earlier() -> None:
            for build in self._earlier[len(results) :]:
                results.append(run(build))
            for batch, *each in zip(models, *results, own, strict=True):
                self._queue(batch.cases, each)

        self._tasks.append(run_earlier)
        self._work()

    def _queue(self, cases: Sequence[Case], results: Sequence[Sequence[Result]]) -> None:
        """`results` are those of one model on each build."""
        by_case = [{each.case: each for each in own} for own in results]
        # A hang is reported by its smallest version, which is none of the model's cases.
        for case in dict.fromkeys([*cases, *(case for own in by_case for case in own)]):
            found = [own.get(case) for own in by_case]
            if all(each and passes(each) for each in found):
                self._regressions.fates.recent.extend([case] if case is cases[0] else [])
                continue
            for build in range(1, len(found)):
                old, new = found[build - 1 : build + 1]
                self._tasks.append(partial(self._regressions.compare, case, old, new, build))

    def _work(self) -> None:
        while self._tasks:
            task = self._tasks[0]
            task()
            self._tasks.remove(task)

    def start_clock(self, seconds: float, since: float) -> None:
        kept = min(max(seconds * _SHARE_KEPT_BACK, _LEAST_KEPT_BACK), seconds / 2)
        for build in self._builds:
            Runner.start_clock(build, seconds - kept, since)
        self._end = max(since + seconds, time.monotonic() + kept)

    def recheck_baseline(self, job: int = 0, jobs: int = 1) -> None:
        selected = (each for each in self._entries if any(map(each.covers, self.selection.cells)))
        for entry in list(selected)[job::jobs]:
            self._tasks.append(partial(self._regressions.replay_entry, entry))

    def finish(self) -> None:
        """No witnesses are proven, since a comparison is not for `accept`."""
        # Shrinking stops first, since only trying a failure on every build decides the status.
        self._end_at(self._end - _LEAST_KEPT_BACK)
        for build in self._builds:
            build.catch_up()
        self._end_at(self._end)
        try:
            self._work()
        except OutOfTime:
            self.emit(Unproven("time ran out before each failure had been tried on every build"))
        self._regressions.flush()
        for build in self._builds:
            build.flush()

    def _end_at(self, end: float) -> None:
        for build in self._builds:
            build.deadline.set(end - time.monotonic())

    def check_tool(self) -> None:
        for build in self._builds:
            Runner.check_tool(build)

    def close(self) -> None:
        self._close_earlier()
        super().close()

    def _close_earlier(self) -> None:
        for build in self._earlier:
            build.close()


def _run_all(models: Models, build: Build) -> list[list[Result]]:
    by_place = {at: results for step in build.run_many(models) for at, results in step.items()}
    return [by_place[at] for at in range(len(models))]

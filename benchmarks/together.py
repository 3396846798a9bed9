"""Several mutants at once: does a baseline hide the second, and does each get its own finding?"""

import re
import tempfile
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.mutants import Mutant
from benchmarks.planting import Copy, fit_together, on_each_core
from harness.console import say
from reports import run_directory

PAIRS, AT_ONCE, MOST_FINDINGS = 60, 5, 7
_GROUPS_PER_OPERATOR = 2


def _failing(copy: Copy, run: Path) -> set[str]:
    """Those of a run's findings that a copy fails."""
    text = copy.run("replay", run).text
    return set(re.findall(r"findings/([\w-]+): (?:still failing|flaky)", text))


def _repeated(copy: Copy, run: Path) -> set[str]:
    """Those of a run's findings that a copy fails with the same symptom, and so under their ids."""
    out = run.with_name(f"replayed-{copy.folder.name}")
    copy.run("replay", run, "--out", out)
    before, after = ({f.id for f in run_directory.read(each).findings} for each in (run, out))
    return before & after


def _plant_alone(mutants: Sequence[Mutant], scratch: str) -> dict[str, Copy]:
    return {each.name: Copy.planted([each], Path(scratch) / each.name) for each in mutants}


def pairs(mutants: Sequence[Mutant], seed: int, seconds: float) -> dict[str, Any]:
    """The first of a pair is accepted from a search. The second must then be new."""
    candidates = [
        pair for pair in permutations(mutants, 2) if pair[0].op == pair[1].op and fit_together(pair)
    ]
    Random(seed).shuffle(candidates)
    with tempfile.TemporaryDirectory() as scratch:
        alone = _plant_alone(mutants, scratch)

        def accept(mutant: Mutant, core: int) -> bool:
            copy, search = alone[mutant.name], ("fuzz", "--op", mutant.op, "--time", seconds)
            copy.run(*search, "--seed", seed, "--out", "accepted", core=core)
            copy.run("accept", "accepted", "--baseline", "known.json")
            again = copy.run(*search, "--seed", seed + 1, "--baseline", "known.json", core=core)
            say(f"{mutant.name} alone, on another seed: {'new' if again.status else 'quiet'}")
            return again.status == 0

        def add_second(pair: tuple[Mutant, ...], core: int) -> dict[str, Any] | None:
            first, second = (alone[each.name] for each in pair)
            both = Copy.planted(pair, Path(scratch) / "+".join(each.name for each in pair))
            broken = second.folder / "accepted"
            if not _failing(both, broken) - _failing(first, broken):
                return None  # The second is not known to break a case that the first passes.
            common = ("--op", pair[0].op, "--baseline", first.folder / "known.json")
            search = ("fuzz", "--time", seconds, "--seed", seed + 2)
            # Each has its own folder, or the search would begin with what `check` found.
            is_new = {
                words[0]: both.run(*words, *common, "--out", words[0], core=core, linger=0).status
                == 1
                for words in (("check",), search)
            }
            shown = ", ".join(f"{k} {'finds' if v else 'MISSES'} it" for k, v in is_new.items())
            say(f"{pair[0].name} + {pair[1].name}: {shown}")
            return {"first": pair[0].name, "second": pair[1].name, **is_new}

        quiet = dict(zip(alone, on_each_core(accept, mutants), strict=True))
        rows: list[dict[str, Any]] = []
        while candidates and len(rows) < PAIRS:
            some, candidates = candidates[: PAIRS - len(rows)], candidates[PAIRS - len(rows) :]
            rows += filter(None, on_each_core(add_second, some))
    missed = {way: [row for row in rows if not row[way]] for way in ("check", "fuzz")}
    loud = [name for name, is_quiet in quiet.items() if not is_quiet]
    say(
        f"Of {len(rows)} pairs, check misses {len(missed['check'])} and fuzz {len(missed['fuzz'])}."
    )
    say(f"{len(loud)} of {len(quiet)} mutants are new again on another seed.")
    return {"seed": seed, "pairs": rows, "missed": [*loud, *missed["check"], *missed["fuzz"]]}


def groups(mutants: Sequence[Mutant], seed: int, seconds: float) -> dict[str, Any]:
    """Five mutants of one operator, none of which fails the reproducer of another."""
    with tempfile.TemporaryDirectory() as scratch:
        alone = _plant_alone(mutants, scratch)

        def find(mutant: Mutant, core: int) -> None:
            search = ("fuzz", "--op", mutant.op, "--seed", seed, "--out", "found")
            alone[mutant.name].run(*search, core=core, linger=0)

        def hides(one: Mutant, other: Mutant) -> bool:
            return bool(_failing(alone[one.name], alone[other.name].folder / "found"))

        def measure(choice: tuple[str, int], core: int) -> dict[str, Any]:
            own = [each for each in mutants if each.op == choice[0]]
            group: list[Mutant] = []
            for new in Random(seed + choice[1]).sample(own, len(own)):
                if len(group) < AT_ONCE and fit_together([*group, new]):
                    group += [] if any(hides(a, new) or hides(new, a) for a in group) else [new]
            copy = Copy.planted(group, Path(scratch) / f"{choice[0]}{choice[1]}")
            copy.run("fuzz", "--op", choice[0], "--seed", seed, "--time", seconds, core=core)
            run = copy.folder / "parity-out"
            failed = {each.name: _repeated(alone[each.name], run) for each in group}
            # A mutant's own finding is one that it repeats alone, and no other of the group does.
            shared = [name for each in failed.values() for name in each]
            lacking = [m for m, ids in failed.items() if not any(shared.count(n) == 1 for n in ids)]
            count = len(run_directory.read(run).findings)
            say(f"{', '.join(failed)}: {count} findings; without their own: {lacking or 'none'}")
            return {"mutants": list(failed), "findings": count, "lacking": lacking}

        on_each_core(find, mutants)
        ops = dict.fromkeys(each.op for each in mutants)
        rows = on_each_core(measure, [(op, n) for op in ops for n in range(_GROUPS_PER_OPERATOR)])
    missed = [row for row in rows if row["lacking"] or row["findings"] > MOST_FINDINGS]
    return {"seed": seed, "groups": rows, "missed": missed}

"""The exit status of each command, held to what a simulated target really did.

`ONNX_PARITY_TEST_EXAMPLES=10000` makes a long run of it, and `ONNX_PARITY_TEST_SEED` another.
"""

import os
import tempfile
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, example, given, seed, settings
from hypothesis import strategies as st

from harness.cli import commands, execution
from harness.cli.flags import Flags
from harness.run.accepting import accepted
from harness.run.compare.comparer import Comparer
from harness.run.compare.recorder import ComparisonRecorder
from harness.run.recorder import Recorder
from harness.run.runner import Runner
from reference import Case, evaluate
from reference.case import fingerprint
from reports.record import severity
from reports.record.baseline import Baseline
from reports.record.status import conclude
from strategies import matrix, profile
from strategies.selection import select
from tests.harness.run.faults import EFFECTS, PAST, STEADY, Backend, Fault, faults
from tests.simulated import NAME, Clock, starter
from tests.support import save_case

EXAMPLES = int(os.environ.get("ONNX_PARITY_TEST_EXAMPLES", 60))
SEED = int(os.environ.get("ONNX_PARITY_TEST_SEED", 1))
TIMEOUT = 5
# The input of the node that `replay` and `audit` are given.
OWN_DATA = np.arange(-40, 32, dtype=np.int8).reshape(2, 3, 12)


@dataclass(frozen=True)
class Scene:
    """A command on a target that has the `old` faults, and then perhaps a `new` one too.

    With `accepting`, a run of that command on the old target gives the baseline.
    """

    command: str
    old: tuple = ()
    new: Fault | None = None
    accepting: str = ""
    pace: float = 0
    op: str = "Transpose"
    types: str = "int8"
    graphs: bool = False
    pack: int = 1
    gate: str = "gap"
    is_timed: bool = False
    seed: int = 0
    shrink_time: float = 1

    def backend(self, *, is_new):
        added = (self.new,) if is_new and self.new else ()
        return Backend(self.op, added + self.old, self.pace, self.seed + is_new)

    @property
    def selection(self):
        return select([self.op], ["21"], [self.types])


@st.composite
def scenes(draw):
    command = draw(st.sampled_from(["check", "fuzz", "compare", "compare", "replay", "audit"]))
    accepting = "" if command == "compare" else draw(st.sampled_from(["", "check", "fuzz"]))
    old, new = draw(st.lists(faults(), max_size=2)), draw(st.none() | faults() | faults())
    if old and new and draw(st.booleans()):  # A change is often to code that was at fault before.
        new = replace(new, condition=old[0].condition, op=old[0].op)
    return Scene(
        command,
        tuple(old),
        new,
        accepting,
        draw(st.sampled_from([0, 0, 0, 0, 0.2, 2.5])),
        draw(st.sampled_from(["Transpose", "BitwiseNot"])),
        draw(st.sampled_from(["int8", "int8", "int8,int16"])),
        draw(st.booleans()) or any(each and each.op == "Cast" for each in (*old, new)),
        draw(st.sampled_from([1, 8])),
        draw(st.sampled_from(["gap", "gap", *severity.LEVELS])),
        draw(st.booleans()),
        draw(st.integers(0, 99)),
    )


def run(scene, command, backends, baseline=None):
    """The record of a command as the command line runs it, but in this process."""
    clock = Clock()

    def execute(flags, heading, builds, work, jobs, inputs=()):
        *earlier, last = builds = [
            replace(options, start=starter(backend, clock), baseline=baseline or Baseline())
            for options, backend in zip(builds, backends, strict=True)
        ]
        heading = replace(heading, out=None)
        recorder = ComparisonRecorder(heading, builds) if earlier else Recorder(heading, last)
        start = partial(Comparer, earlier) if earlier else Runner
        with closing(start(last, partial(recorder.handle, 0))) as runner:
            work(runner, 0)
            runner.finish()
        return recorder.finish(is_complete=True)

    flags = Flags(NAME, [scene.op], ["21"], [scene.types], graphs=scene.graphs, pack=scene.pack)
    flags = replace(flags, timeout=TIMEOUT, shrink_time=scene.shrink_time, fail_on=scene.gate)
    budget = {"time": 4} if scene.is_timed else {"cases": 80}
    search = replace(flags, seed=backends[-1].seed, **budget)
    with (
        mock.patch.object(execution, "execute", execute),
        mock.patch.object(commands, "execute", execute),
        mock.patch.object(execution, "say"),
        tempfile.TemporaryDirectory() as folder,
    ):
        if command == "compare":
            flags = search if scene.seed % 2 else flags
            return commands.compare(flags, 1, target=[NAME] * 2)
        if command in ("check", "fuzz"):
            return getattr(commands, command)(search if command == "fuzz" else flags, 1)
        case = save_case(Path(folder), Case(scene.op, 21, (OWN_DATA,)))
        if command == "replay":
            return commands.replay(flags, [case])
        return commands.audit(flags, case / "model.onnx", case, (), 1)


def is_failure(scene, entry):
    """A gap is none, and a refusal only of what the user asked for."""
    if entry.fault.effect == "refuse":
        data = entry.node.tensor(0)
        if scene.command in ("replay", "audit"):
            is_asked = (data.shape, data.dtype) == (OWN_DATA.shape, OWN_DATA.dtype)
        else:
            is_asked = entry.node.opset == 21 and data.dtype.name in scene.selection.types
        if not (is_asked and entry.node.op == scene.op and entry.is_whole_model):
            return False
    return entry.level != "gap" and severity.reaches(entry.level, scene.gate)


def had_before(scene, entry):
    """Whether an old fault can give that very node a result that is as bad."""
    return any(
        each.applies(entry.node, entry.count, scene.op)
        and severity.reaches(EFFECTS[each.effect][0], EFFECTS[entry.fault.effect][0])
        for each in scene.old
    )


def is_in_the_baseline(scene, entry, baseline):
    """An entry covers what meets its conditions, but for the cases of `check` that it saw pass."""
    node, verdict = entry.node, EFFECTS[entry.fault.effect][1]
    if scene.command == scene.accepting == "check" and entry.is_whole_model and not scene.old[1:]:
        cases = (c for cell in scene.selection.cells for some in matrix.batches(cell) for c in some)
        is_steady = all(each.when == STEADY and each.effect == "wrong" for each in scene.old)
        if is_steady and fingerprint(node) in map(fingerprint, cases):
            return False
    traits, settings = profile.traits(node, evaluate(node)), profile.settings(node)
    causes = (cause for each in baseline.entries for cause in each.causes)
    return any(
        (cause.op, cause.verdict) == (node.op, verdict)
        and (cause.is_met(traits, settings) or not entry.is_whole_model)
        for cause in causes
    )


def hold(scene):
    old, new, baseline = scene.backend(is_new=False), scene.backend(is_new=True), None
    if scene.accepting:
        first = run(scene, scene.accepting, [old])
        baseline = accepted(Baseline(), first, drop_fixed=False)
    backends = [old, new] if scene.command == "compare" else [new]
    conclusion = conclude(run(scene, scene.command, backends, baseline))
    status, told = conclusion.status, [each.causes for each in conclusion.failures]

    failures = [each for each in new.log if is_failure(scene, each)]
    if scene.accepting or scene.command == "compare":
        failures = [f for f in failures if f.fault is scene.new and not had_before(scene, f)]
    if scene.accepting and not status:
        failures = [each for each in failures if not is_in_the_baseline(scene, each, baseline)]
    assert status or not failures, f"a false pass of {failures[0]}"

    if not new.log:
        assert status != 1, f"a false alarm: {told}"
    if not (old.faults or new.faults) and max(new.timeouts, default=0) >= TIMEOUT - 1:
        assert status == 2, "a case that was too slow is missing from the accounts"
    is_unchanged = scene.new is None and all(each.when == STEADY for each in scene.old)
    if is_unchanged and (scene.command == "compare" or scene.command == scene.accepting == "check"):
        assert status != 1, f"an unchanged target fails: {told}"
        has_results = not any(each.effect != "wrong" for each in scene.old)
        assert not (status and has_results and not scene.pace and not scene.is_timed) or (
            "passed" in " ".join(conclusion.problems)
        ), conclusion.problems


@pytest.mark.parametrize("part", range(4))
def test_the_status_follows_from_what_the_target_did(part):
    @seed(4 * SEED + part)
    @settings(
        max_examples=EXAMPLES // 4,
        database=None,
        deadline=None,
        phases=[Phase.explicit, Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(scenes())
    @example(EXCUSES[part])
    def holds(scene):
        hold(scene)

    holds()


# Each of these has passed in an earlier release.
EXCUSES = [
    Scene("check", new=Fault("wrong", "2,000 elements"), pace=2.5),
    Scene("compare", (Fault("fall back", "rank 3"),), Fault("wrong", "rank 3")),
    Scene("check", new=Fault("wrong", op="Cast"), graphs=True, types="int8,int16"),
    Scene("check", new=Fault("hang", when="once")),
]


def test_a_comparison_ends_though_each_failure_brings_more():
    stale, absent = Fault("wrong", "a size of 3n", PAST), Fault("fall back", "rank 3", op="Cast")
    hold(Scene("compare", (stale, absent), op="BitwiseNot", types="int8,int16", graphs=True))


def test_a_wrong_kernel_in_a_former_gap_is_no_other_way_into_a_known_fault():
    old = Fault("lack", "rank 4 or more"), Fault("wrong", "a negative value")
    new = Fault("wrong", "rank 4 or more")
    hold(Scene("check", old, new, "fuzz", op="BitwiseNot", graphs=True, pack=8, seed=57))


@pytest.mark.thorough
@pytest.mark.parametrize(
    "scene",
    [
        Scene("check", (Fault("wrong", "alone at rank 2"), Fault("refuse", "64 elements")), pack=8),
        Scene(
            "fuzz",
            (Fault("wrong", "2,000 elements"), Fault("lack", "64 elements")),
            op="BitwiseNot",
            seed=9,
        ),
        Scene(
            "check",
            (Fault("wrong", "64 elements"), Fault("fall back", "a size of 3n")),
            types="int8,int16",
            pack=8,
            seed=2,
        ),
    ],
    ids=["refusal", "gap below a known size", "gap that no trait describes"],
)
def test_wrong_values_where_there_was_no_result_are_no_other_way_into_a_known_fault(scene):
    hold(replace(scene, new=Fault("wrong", scene.old[1].condition), accepting="check"))


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("command", "refused", "gap"),
    [
        ("check", "empty", Fault("fall back", "a size of 3n")),
        ("check", "rank 4 or more", Fault("fall back", "2,000 elements")),
        ("fuzz", "rank 3", Fault("lack", "a size of 3n")),
    ],
)
def test_a_refusal_in_a_former_gap_is_no_other_way_into_one_with_its_wording(command, refused, gap):
    old, new = (Fault("refuse", refused), gap), Fault("refuse", gap.condition)
    hold(Scene(command, old, new, command, types="int8,int16", pack=8, seed=50))


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("first", "second"),
    [("rank 3", "rank 1"), ("a negative value", "rank 3"), ("a size of 3n", "rank 3")],
)
def test_an_accepted_regression_excuses_itself_and_no_second_one(first, second):
    scene = Scene("compare", (Fault("wrong", first),), Fault("wrong", second))
    with_one, with_both = scene.backend(is_new=False), scene.backend(is_new=True)
    baseline = accepted(Baseline(), run(scene, "check", [with_one]), drop_fixed=False)
    for build, status in [(with_one, 0), (with_both, 1)]:
        record = run(scene, "compare", [Backend(scene.op), build], baseline)
        assert conclude(record).status == status


def test_an_old_race_does_not_excuse_a_rare_fault_that_keeps_coming_on_the_new_build_alone():
    old = Fault("refuse", "int8", 0.01), Fault("wrong", "alone at rank 2", 0.1)
    new = Fault("wrong", "a negative value", 0.01)
    hold(Scene("compare", old, new, op="BitwiseNot", pack=8, seed=70))


def test_a_race_that_an_audit_meets_only_on_generated_values_is_still_wrong():
    old = Fault("wrong", "always", 0.1), Fault("wrong", "rank 1", 0.1)
    hold(Scene("audit", old, graphs=True, gate="wrong", seed=15))


@pytest.mark.thorough
def test_a_diagnosis_that_was_cut_short_does_not_make_its_own_fault_new_again():
    old = (Fault("wrong", "a size of 3n", op="Cast"),)
    hold(Scene("check", old, accepting="check", graphs=True, seed=43))


@pytest.mark.thorough
def test_each_failure_of_a_run_is_known_once_it_is_accepted_however_slow_the_target():
    old = (Fault("wrong", "64 elements"),)
    hold(Scene("check", old, accepting="check", pace=2.5, graphs=True, pack=8, seed=52))


@pytest.mark.thorough
def test_a_reproducer_in_another_type_leads_to_no_accepted_fault_in_that_type():
    old = Fault("wrong", "64 elements"), Fault("wrong", "rank 1")
    hold(Scene("check", old, accepting="check", op="BitwiseNot", pack=8, seed=27))


@pytest.mark.thorough
def test_a_by_product_that_each_run_meets_is_known_though_its_diagnosis_left_it_out():
    old = (Fault("hang", "a negative value", op="Cast"),)
    hold(Scene("check", old, None, "check", types="int8,int16", graphs=True, pack=8, seed=49))


@pytest.mark.thorough
def test_a_closer_look_at_one_entry_does_not_stray_past_another_that_was_cut_short():
    old = Fault("hang", "2,000 elements"), Fault("wrong", "always")
    hold(Scene("check", old, None, "check", 2.5, "BitwiseNot", graphs=True, pack=8, seed=49))

"""Triage where a fresh worker or a try costs seconds."""

from dataclasses import replace

import numpy as np
import pytest

from harness.events import Found
from harness.run.check import Check
from reference import Case, evaluate, from_model
from reports.record import identity
from strategies import profile
from tests.simulated import Dies, runner_of

DATA, PADS = np.arange(1, 7, dtype=np.float32), np.array([2, -1])
CROPPED = Case("Pad", 19, (DATA, PADS), {"mode": "wrap"})


def found_on_a_gpu(fault, *cases):
    """The findings, and how many workers ran a case."""
    events, workers = [], []

    def backend(model, feeds, call):
        if not call.memory:
            workers.append(call.memory.setdefault("is_used", True))
        case = from_model(model, feeds)
        if not (outputs := evaluate(case).outputs):
            raise ValueError("no result")
        return [fault(case, outputs[0], call)]

    runner = runner_of(backend, events.append)
    runner.supervisor.is_on_a_gpu = True
    for case in cases:
        runner.run([case])
    runner.finish()
    return findings_in(events), len(workers)


def findings_in(events):
    groups = {}
    for event in events:
        if isinstance(event, Found):
            identity.add(groups, event.finding)
    return [identity.merged(each) for each in groups.values()]


def crops(case):
    return case.op == "Pad" and (case.inputs[1] < 0).any()


def wrong(case, output, call):
    return output + 1 if crops(case) and output.dtype == np.float32 else output


def refuses(case, output, call):
    if crops(case):
        raise ValueError("negative pads")
    return output


@pytest.mark.parametrize(("fault", "most"), [(wrong, 3), (refuses, 1)])
def test_a_steady_fault_takes_few_workers(fault, most):
    (finding,), workers = found_on_a_gpu(fault, CROPPED)
    assert finding.is_shrunk and not finding.past and workers <= most


def test_a_fault_that_stays_in_a_worker_is_still_reported_with_its_past():
    def remembers(case, output, call):
        first = call.memory.setdefault("mode", case.attributes.get("mode"))
        is_stale = first == "edge" and case.attributes.get("mode") == "wrap"
        return output + 1 if is_stale and output.dtype == np.float32 else output

    findings, _ = found_on_a_gpu(remembers, replace(CROPPED, attributes={"mode": "edge"}), CROPPED)
    assert [len(each.past) for each in findings] == [1]


def test_a_past_may_have_a_mode_that_the_case_lacks():
    def remembers(case, output, call):
        is_stale = call.memory.setdefault("op", case.op) == "Pad" and case.op == "BitwiseXor"
        return output + 1 if is_stale else output

    findings, _ = found_on_a_gpu(remembers, CROPPED, Case("BitwiseXor", 18, (PADS, PADS)))
    assert [(each.op, len(each.past)) for each in findings] == [("BitwiseXor", 1)]


def test_a_hang_in_a_further_mode_is_not_worked_out_again():
    hangs = []

    def hanging(case, output, call):
        # The diagnosis of the first hang cannot see that the other mode has it too.
        is_reached = case.attributes.get("mode") == "wrap" or case.inputs[0].size > 100
        if crops(case) and is_reached:
            hangs.append(case.attributes.get("mode"))
            call.spend(1000)
        return output

    other = Case("Pad", 19, (np.tile(DATA, 20), PADS), {"mode": "edge"})
    (finding,), _ = found_on_a_gpu(hanging, CROPPED, other)
    assert {"edge", "wrap"} <= {mode for each in finding.causes for mode in each.where["mode"]}
    assert hangs.count("edge") == 1


def checked_on_a_gpu(backend, **flags):
    """The findings of a `check`, and its results."""
    events = []
    runner = runner_of(backend, events.append, **flags)
    runner.supervisor.is_on_a_gpu = True
    results = [each for cell in runner.selection.cells for each in Check(runner).run(cell)]
    runner.finish()
    return findings_in(events), results


def outputs_of(model, feeds):
    case = from_model(model, feeds)
    if not (outputs := evaluate(case).outputs):
        raise ValueError("no result")
    return case, list(outputs)


def test_a_crash_with_many_ways_in_is_one_finding_and_takes_few_workers():
    crashes = []

    def crashing(model, feeds, call):
        case, outputs = outputs_of(model, feeds)
        if any(case.attributes.get(name) for name in ("softcap", "is_causal", "scale")):
            crashes.append(case)
            raise Dies
        return outputs

    flags = {"op": ["Attention"], "opset": ["23"], "type": ["float32", "float64"]}
    (finding,), results = checked_on_a_gpu(crashing, **flags)
    assert finding.is_shrunk and finding.causes[1:]
    for each in (result for result in results if result.fails):
        assert any(map(each.meets, finding.causes))
    assert len(crashes) < sum(not each.is_judged for each in results)


def test_a_further_hang_gets_only_a_brief_timeout():
    waits = []

    def hanging(case, output, call):
        if crops(case) or case.attributes.get("mode") == "edge":
            waits.append((case.attributes.get("mode"), crops(case), call.patience))
            call.spend(1000)
        return output

    other = Case("Pad", 19, (DATA.astype(np.int32), abs(PADS)), {"mode": "edge"})
    (finding,), _ = found_on_a_gpu(hanging, CROPPED, other)
    assert any(each.is_met({}, profile.settings(other)) for each in finding.causes)
    assert all(seconds < 5 for mode, is_cropped, seconds in waits if not is_cropped)


def test_a_gpu_that_is_slow_to_build_its_first_model_does_not_hang():
    def builds(case, output, call):
        call.spend(12 if output.size > 32 else 5)
        return output

    large = Case("Pad", 19, (np.ones(64, np.float32), abs(PADS)))
    assert found_on_a_gpu(builds, large)[0] == []


def test_wrong_results_of_several_sizes_are_kept_as_evidence_in_one_fresh_worker():
    cases = [Case("Pad", 19, (np.arange(n, dtype=np.float32), PADS)) for n in (4, 14, 40)]
    assert found_on_a_gpu(wrong, *cases)[1] == found_on_a_gpu(wrong, cases[0])[1]


def test_a_crash_on_an_invalid_case_does_not_take_those_on_valid_ones():
    def crashing(model, feeds, call):
        case = from_model(model, feeds)
        if not (outputs := evaluate(case).outputs) or crops(case):
            raise Dies
        return list(outputs)

    events = []
    runner = runner_of(crashing, events.append)
    runner.supervisor.is_on_a_gpu = True
    for case in (Case("Pad", 19, (DATA, np.array([1, 1, 1]))), CROPPED):
        runner.run([case])
    assert sorted(bool(each.answer.outputs) for each in findings_in(events)) == [False, True]


@np.errstate(over="ignore")
def test_by_products_end_though_the_latest_finding_is_milder_than_they_are():
    runs = []

    def backend(model, feeds, call):
        case, (output,) = outputs_of(model, feeds)
        runs.append(case)
        if case.op == "Exp" and output.dtype == np.float64:
            return [output.astype(np.float32).astype(np.float64)]
        return [-output if case.op == "Exp" and output.itemsize == 4 else output]

    def exp(dtype):
        return Case("Exp", 21, (DATA.astype(dtype),))

    runner = runner_of(backend, op=["Exp"])
    runner.run([exp(np.float32)])
    runner.run([exp(np.float64)])
    assert {x.severity for x in runner.triage.ledger.findings.values()} == {"wrong", "imprecise"}
    runner.triage._follow_ups["Exp", "mismatch"] = 100
    half = runner.examiner.examine(exp(np.float32))
    half = replace(half, case=exp(np.float16), earlier=())
    runner.examiner.failures = {(half.case, "mismatch"): half}
    runs.clear()
    runner.triage.settle()
    assert not runs

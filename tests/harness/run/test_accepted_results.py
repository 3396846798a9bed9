"""A wrong result that was accepted bit for bit gets no closer look, and no other is spared one."""

from dataclasses import replace

import pytest

from harness.run.accepting import accepted, with_only
from harness.triage import triage
from reports.record import baseline_file
from reports.record.baseline import Baseline
from reports.render import titles
from strategies.vocabulary import vocabulary
from tests.harness.run.faults import Backend, Fault
from tests.harness.run.test_status import Scene, run

# There is time for a whole diagnosis, since an entry that was cut short gets no closer look either.
SCENE = Scene("check", (Fault("wrong", "rank 3"), Fault("refuse", "rank 1")), shrink_time=60)


class OtherwiseWrong(Backend):
    def _spoil(self, entry, outputs, call, wrong):
        (spoilt,) = super()._spoil(entry, outputs, call, wrong)
        return (spoilt ^ 2,)


@pytest.fixture(scope="module")
def first():
    return run(SCENE, "check", [SCENE.backend(is_new=False)])


@pytest.fixture(scope="module")
def baseline(first):
    found = accepted(Baseline(), first, drop_fixed=False)
    assert len(found.entries) == 2 and found.accepted_results()
    return found


def closer_looks(monkeypatch, backend, baseline):
    looks = []

    def shrink(trial, result, *more):
        looks.append(result.is_wrong)
        return result

    monkeypatch.setattr(triage, "shrink", shrink)
    run(SCENE, "check", [backend], baseline)
    return sum(looks)


def test_only_an_unchanged_result_is_spared_a_closer_look(monkeypatch, baseline):
    assert closer_looks(monkeypatch, SCENE.backend(is_new=False), baseline) == 0
    # Without witnesses, which would tell first, only the checksums can see the change.
    changed = OtherwiseWrong(SCENE.op, SCENE.old)
    assert closer_looks(monkeypatch, changed, replace(baseline, witnesses=())) > 0
    assert closer_looks(monkeypatch, SCENE.backend(is_new=False), replace(baseline, wrong=())) > 0


def test_a_deleted_entry_takes_the_results_of_its_operator_with_it(first, baseline):
    edited = replace(baseline, entries=baseline.entries[1:])
    assert not edited.accepted_results()
    runs = tuple(replace(x, evidence=replace(x.evidence, wrong=())) for x in first.runs)
    assert not accepted(edited, replace(first, runs=runs, findings=()), drop_fixed=False).wrong


def test_to_accept_one_finding_is_not_to_accept_the_results_of_another(first):
    alone = with_only(first, first.findings[0].id)
    assert not accepted(Baseline(), alone, drop_fixed=False).accepted_results()


def test_the_results_outlast_the_file_and_a_further_accept(tmp_path, first, baseline):
    path = tmp_path / "known.json"
    baseline_file.write(baseline, path, titles.title)
    read = baseline_file.parse(path.read_bytes(), path, vocabulary)
    again = accepted(read, replace(first, runs=(), findings=()), drop_fixed=False)
    assert again.accepted_results() == baseline.accepted_results()

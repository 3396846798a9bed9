from collections import Counter
from types import SimpleNamespace

from harness.triage.known import Known, KnownCauses
from reference.traits import Weight
from reports.record.baseline import Baseline, Entry
from reports.record.cause import Cause
from reports.record.symptom import Symptom


def runs_among(known, count, fails, type_name="float32"):
    ran = 0
    for _ in range(count):
        if not known.skips(type_name):
            ran += 1
            known.failed[type_name] += fails
    return ran


def hang():
    cause = Cause("Pad", "timeout", Symptom.parse("hangs"), {}, {})
    return Known(cause, failed=Counter(float32=1))


def test_cases_that_keep_hanging_are_rarely_run():
    assert 1 <= runs_among(hang(), 1000, fails=True) <= 3


def test_a_cause_that_is_wider_than_its_hang_stops_hiding_cases():
    assert runs_among(hang(), 1000, fails=False) > 950


def test_each_type_is_skipped_by_its_own_record():
    known = hang()
    assert runs_among(known, 1000, fails=False, type_name="int8") == 1000
    assert runs_among(known, 1000, fails=True) <= 3


def test_a_trait_that_foretells_a_crash_is_skipped_though_most_cases_pass():
    known = Known(Cause("Pad", "crash", Symptom.parse("crashes"), {}, {}))
    ran = Counter()
    for number in range(4000):
        traits = ["ragged"] * (number % 3 == 0) + ["cropped"] * (number % 4 == 3)
        if not known.skips("float32", traits):
            ran["cropped" in traits] += 1
            if "cropped" in traits:
                known.count_failure("float32", traits)
    assert ran[False] == 3000 and ran[True] < 50


def test_more_of_a_needed_trait_is_no_sign_of_another_fault():
    far = {"a far coordinate": Weight.STRUCTURAL}
    known = Known(Cause("GridSample", "mismatch", Symptom.parse("returns wrong values"), far, {}))
    more = dict.fromkeys(["a position beyond 2^53", "an empty input"], Weight.STRUCTURAL)
    assert known.extras(SimpleNamespace(traits=far | more)) == {"an empty input"}


def test_a_further_cause_of_one_case_leaves_an_entry_shrunk():
    wide = Cause("Pad", "mismatch", Symptom.parse("returns wrong values"), {}, {})
    where = {"type": ("int8",), "opset": (21,), "rank": (2,), "shapes": ("static",)}
    narrow = Cause(*wide.failure, {}, where)
    assert Entry("id", (wide, narrow)).is_shrunk
    assert not Entry("id", (narrow,)).is_shrunk


def test_beside_an_accepted_refusal_an_entry_takes_only_the_causes_that_it_includes(monkeypatch):
    def wrong(*types):
        where = {"mode": ("wrap",), "type": types}
        return Cause("Pad", "mismatch", Symptom.parse("returns wrong values"), {}, where)

    entry = Entry("wrong", (wrong("int8", "int16"),))
    refusal = Cause("Pad", "refused", Symptom.parse("refuses a valid case"), {}, {})
    first = SimpleNamespace(
        case=SimpleNamespace(is_graph=False),
        setup=SimpleNamespace(passed_before=False),
        meets=lambda cause: True,
    )
    monkeypatch.setattr(KnownCauses, "_is_witnessed", lambda *arguments: True)
    alone = KnownCauses(Baseline(entries=(entry,)))
    beside = KnownCauses(Baseline(entries=(entry, Entry("refusal", (refusal,)))))
    wider = wrong("int8", "int16", "int32")
    assert alone.entry_like(wider, first) is entry
    assert beside.entry_like(wider, first) is None
    assert beside.entry_like(wrong("int8"), first) is entry

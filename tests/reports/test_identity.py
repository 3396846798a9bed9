"""Properties of the rules that say whether two findings are one fault."""

from dataclasses import replace
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reference.traits import Weight, neighbour
from reports.record import identity, severity
from reports.record.cause import Cause
from reports.record.symptom import REWRITTEN_WRONGLY, Symptom
from tests.known_cases import BY_ID, case_of
from tests.reports.findings import finding, target

TRAITS = {f"{weight.name} {number}": weight for weight in Weight for number in (1, 2)}
VALUES = {"mode": ("edge", "wrap"), "type": ("int8", "float32"), "rank": (1, 2, 3)}
BASE = finding(case_of(BY_ID["pad-wrap-plain"]), target())
QUICK = settings(derandomize=True, database=None, deadline=None, max_examples=120)

traits = st.sets(st.sampled_from(sorted(TRAITS)), max_size=3)
case_settings = st.fixed_dictionaries({name: st.sampled_from(v) for name, v in VALUES.items()})


def grouped(found):
    return identity.grouped([[each] for each in found])


@st.composite
def causes(draw):
    some = {
        name: st.lists(st.sampled_from(v), min_size=1, unique=True) for name, v in VALUES.items()
    }
    where = {k: tuple(v) for k, v in draw(st.fixed_dictionaries({}, optional=some)).items()}
    symptom = draw(st.sampled_from(["returns wrong values", "returns the wrong shape"]))
    return Cause(
        "Pad",
        "mismatch",
        Symptom.parse(symptom),
        {name: TRAITS[name] for name in draw(traits)},
        where,
    )


@st.composite
def findings(draw):
    cause = draw(causes())
    own = draw(case_settings) | {name: values[0] for name, values in cause.where.items()}
    has = (*cause.needs, *draw(traits))
    return replace(BASE, causes=(cause,), traits=has, settings=own, is_shrunk=draw(st.booleans()))


@QUICK
@given(findings(), findings())
def test_it_does_not_matter_which_of_two_comes_first(a, b):
    assert len(grouped([a, b])) == len(grouped([b, a]))
    assert len(grouped([a, a])) == 1


@QUICK
@given(st.lists(findings(), min_size=2, max_size=6), st.randoms(use_true_random=False))
def test_the_groups_do_not_depend_on_the_order(found, random):
    def partition(groups):
        return {frozenset(f.message for f in group) for group in groups.values()}

    found = [replace(each, message=str(number)) for number, each in enumerate(found)]
    one_by_one = {}
    for each in random.sample(found, len(found)):
        identity.add(one_by_one, each)
    assert partition(grouped(found)) == partition(one_by_one)


def test_a_known_finding_that_another_job_repeats_changes_nothing_unless_it_is_graver():
    known, groups = replace(BASE, is_known=True, level=severity.EXTREME), {}
    assert identity.add(groups, known) == [known.id]
    assert identity.add(groups, replace(known, message="from another job")) == []
    assert identity.add(groups, replace(known, level=severity.WRONG)) == [known.id]
    assert identity.merged(groups[known.id]).severity == severity.WRONG
    assert identity.add(groups, replace(known, is_known=False)) not in ([], [known.id])


def test_a_case_that_shows_two_faults_does_not_join_them():
    def sampling(own_mode, padding, **where):
        cause = Cause("GridSample", "mismatch", Symptom.parse("returns wrong values"), {}, where)
        return replace(BASE, causes=(cause,), settings={"mode": own_mode, "padding_mode": padding})

    cubic = sampling("cubic", "zeros", mode=("cubic",))
    reflection = sampling("linear", "reflection", padding_mode=("reflection",))
    both = sampling("cubic", "reflection", mode=("cubic",), padding_mode=("reflection",))
    for order in permutations([cubic, reflection, both]):
        shown = [identity.merged(group).causes for group in grouped(order).values()]
        assert sorted(shown, key=str) == [cubic.causes, reflection.causes]


@QUICK
@given(st.lists(causes(), max_size=4), causes(), traits, case_settings)
def test_joined_causes_are_met_by_the_same_cases(some, new, has, own):
    def symptoms_met(causes):
        return {each.symptom for each in causes if each.is_met(has, own)}

    assert symptoms_met(identity.joined(some, new)) == symptoms_met([*some, new])


def cause_of(op, *needs, symptom="returns wrong values", verdict="mismatch", **where):
    return Cause(op, verdict, Symptom.parse(symptom), dict.fromkeys(needs, Weight.NOTABLE), where)


def count_faults(*some):
    return len(grouped(replace(BASE, causes=(each,)) for each in some))


CROP, GROW, NAN = "a negative pad", "a positive pad", "a NaN in the grid"


@pytest.mark.parametrize(
    ("a", "b"),
    [
        pytest.param(
            cause_of("Pad", CROP, GROW, mode=("wrap",)),
            cause_of("Pad", CROP, GROW, mode=("wrap",), rank=(2, 3)),
            id="a special case",
        ),
        pytest.param(
            cause_of("Pad", CROP, mode=("edge",)),
            cause_of("Pad", CROP, mode=("edge",), symptom="returns the wrong shape"),
            id="another symptom under the same conditions",
        ),
        pytest.param(
            cause_of("Pad", "axes out of order"),
            cause_of("Pad", "axes out of order", verdict="refused", symptom="bad pads"),
            id="a misread parameter that trips a check",
        ),
        pytest.param(
            cause_of("Pad", "axes out of order"),
            cause_of("Pad", "axes out of order", verdict="accepted-invalid", symptom="a result"),
            id="a misread parameter that slips past a check",
        ),
    ],
)
def test_one_fault(a, b):
    assert count_faults(a, b) == 1


@pytest.mark.parametrize(
    ("a", "b"),
    [
        pytest.param(
            cause_of("Pad", CROP, mode=("wrap",)),
            cause_of("Pad", "an axis of size 1", mode=("reflect",)),
            id="other traits",
        ),
        pytest.param(
            cause_of("GridSample", mode=("linear",), type=("bfloat16",)),
            cause_of("GridSample", mode=("linear",), type=("float64", "uint8"), rank=(4, 5)),
            id="one mode, but no type in common",
        ),
        pytest.param(
            cause_of("GridSample"),
            cause_of("GridSample", NAN, mode=("cubic",)),
            id="a cause without conditions and a narrow one",
        ),
        pytest.param(
            cause_of("Pad", CROP, verdict="refused", symptom="CUDA error 9"),
            cause_of("Pad", CROP, verdict="refused", symptom="CUDA error 700"),
            id="two errors",
        ),
        pytest.param(
            cause_of("Pad", CROP),
            cause_of("Pad", CROP, verdict="crash", symptom="dies with SIGSEGV"),
            id="wrong values and a crash",
        ),
    ],
)
def test_two_faults(a, b):
    assert count_faults(a, b) == 2


def test_a_baseline_takes_no_new_error_for_a_way_into_wrong_values():
    known = cause_of("Pad", CROP, mode=("wrap",))
    assert identity.is_another_way([known], replace(known, where={"mode": ("wrap", "edge")}))
    assert not identity.is_another_way(
        [known], replace(known, verdict="refused", symptom=Symptom("error"))
    )


def test_a_baseline_takes_a_symptom_of_one_cause_under_the_conditions_of_another():
    wrong = cause_of("Pad", "axes out of order")
    error = {"verdict": "refused", "symptom": Symptom("bad pads")}
    seen = replace(cause_of("Pad", "axes out of order", "a", mode=("edge",)), **error)
    new = replace(cause_of("Pad", "axes out of order", CROP), **error)
    assert identity.is_another_way([wrong, seen], new)
    assert not identity.is_another_way([wrong], new)
    assert not identity.is_another_way([wrong, seen], replace(cause_of("Pad", CROP), **error))


def test_a_baseline_takes_no_wrong_values_that_share_only_its_type():
    known = cause_of("Pad", type=("int8",), rank=(2,))
    assert not identity.is_another_way([known], cause_of("Pad", type=("int8",)))


def test_a_baseline_takes_no_cause_that_has_both_another_trait_and_other_types():
    known = cause_of("Pad", "constant_value", mode=("constant",), type=("float64",))
    more_types = replace(known, where={**known.where, "type": ("float32", "float64")})
    another_trait = replace(known, needs={**known.needs, "-0.0": Weight.NOTABLE})
    assert identity.is_another_way([known], more_types)
    assert identity.is_another_way([known], another_trait)
    assert not identity.is_another_way([known], replace(more_types, needs=another_trait.needs))


def test_what_one_run_told_apart_stays_apart_when_runs_are_merged():
    a, b = (replace(BASE, causes=(cause_of("Pad", CROP, rank=(n,)),), id=f"r{n}") for n in (1, 2))
    assert len(identity.grouped([[a], [b]])) == 1
    assert len(identity.grouped([[a, b], [a]])) == 2


def test_a_cause_that_mixes_two_faults_does_not_draw_in_a_smaller_one():
    def sized(*sizes, **where):
        needs = {f"{size} elements or more": Weight.INCIDENTAL for size in sizes}
        return Cause("Pad", "mismatch", Symptom.parse("returns wrong values"), needs, where)

    large = sized("16", "64", "256", "1,024")
    mixed = sized("16", "64", "256", type=("int16", "uint16", "int64", "uint64", "float64"))
    narrow = replace(
        sized("16", "64", type=("int16", "uint16")), symptom=Symptom("depends on alignment")
    )
    assert count_faults(large, mixed) == 1
    assert count_faults(large, mixed, narrow) == 2


def test_a_special_value_is_the_same_fault_only_in_related_types():
    lanes = cause_of("Pad", "constant_value", mode=("constant",), type=("complex64", "float64"))

    def needing(value, *types):
        return cause_of("Pad", "constant_value", value, mode=("constant",), type=types)

    assert count_faults(lanes, needing("a value beyond 2^24", "float64", "int64", "uint64")) == 1
    assert count_faults(lanes, needing("-0.0", "float16", "float32", "float64")) == 2
    assert count_faults(lanes, needing("a subnormal", "complex64", "float16", "float64")) == 1


@pytest.mark.parametrize(("verdict", "faults"), [("crash", 1), ("refused", 2)])
def test_only_a_flaky_refusal_is_told_by_its_message(verdict, faults):
    symptoms = ("illegal address now and then", "misaligned address now and then")
    some = [cause_of("Pad", symptom=each, verdict=verdict) for each in symptoms]
    assert len(grouped(replace(BASE, causes=(each,), is_flaky=True) for each in some)) == faults


def test_a_rewrite_among_the_same_operators_is_one_finding():
    def rewritten(neighbours, needs=(), **where):
        beside = {neighbour(op).id: Weight.STRUCTURAL for op in neighbours}
        own = {**beside, **dict.fromkeys(needs, Weight.NOTABLE)}
        return Cause("Transpose", "refused", REWRITTEN_WRONGLY, own, where)

    def count(*causes):
        return len(grouped(replace(BASE, causes=(each,)) for each in causes))

    first = rewritten(["Resize"], ["NOTABLE 1"], type=("uint8",))
    second = rewritten(["Resize", "Transpose"], type=("float32",))
    assert count(first, second) == 1
    assert count(first, rewritten(["Gemm", "Transpose"], type=("float32",))) == 2
    assert count(first, replace(second, verdict="mismatch")) == 1
    # A baseline's entry must not grow so easily, or it would hide a second fault.
    assert not identity.is_another_way([first], second)

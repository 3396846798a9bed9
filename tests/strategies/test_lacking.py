"""A search learns what its target lacks."""

import numpy as np

from reference.cells import cells
from strategies.steering import Steering

CELLS = cells("Pad")


def runs(cell):
    return cell.type in ("float32", "int32") and cell.opset < 24


def searched(steering, rounds):
    rng, drawn = np.random.default_rng(1), []
    for _ in range(rounds):
        for plan in steering.plans(60, rng):
            steering.observe(plan, useful=runs(plan.cell), is_gap=not runs(plan.cell))
            drawn.append(plan.cell)
    return drawn


def test_gaps_become_rare_but_are_still_drawn():
    drawn = searched(Steering(CELLS), 25)
    assert np.mean([not runs(each) for each in drawn[:60]]) > 0.5
    assert 0 < np.mean([not runs(each) for each in drawn[-600:]]) < 0.15
    assert {each for each in CELLS if runs(each)} <= set(drawn)


def test_what_the_baseline_supports_keeps_its_share():
    supported = {each for each in CELLS if each.type == "int8"}
    steering = Steering(CELLS, supported)
    drawn = searched(steering, 10)
    chances = dict(zip(CELLS, steering.lacking.chances(), strict=True))
    assert supported & set(drawn) and {chances[each] for each in supported} == {1}
    assert max(chances[each] for each in CELLS if each.type == "int16") < 0.5

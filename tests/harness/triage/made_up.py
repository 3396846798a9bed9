"""Made-up faults on a simulated target."""

import numpy as np

from harness.triage.shrink import Trial
from reference import evaluate, from_model
from tests.simulated import runner_of


def examiner_of(function):
    """For a target that returns what `function(case, answer)` does."""

    def backend(model, feeds, call):
        case = from_model(model, feeds)
        return list(function(case, evaluate(case)))

    return runner_of(backend).examiner


def faulty(fails):
    """An examiner whose target is wrong where `fails(case, answer)`, and else right."""

    def function(case, answer):
        if not answer.outputs:
            raise ValueError(answer.reason)
        return [*answer.outputs, np.ones(1)] if fails(case, answer) else answer.outputs

    return examiner_of(function)


def trial_of(examiner, case):
    return Trial(examiner, examiner.examine(case))

"""The first step for a failing chain: finding the nodes that its failure needs."""

from dataclasses import replace

from harness.verdict.examiner import Examiner, Result
from reference.case import fingerprint
from strategies.chains import cutting


def isolated(examiner: Examiner, result: Result) -> Result:
    """The least part of a chain that still fails, in whatever way. It may be any one node.

    This comes before a failure is looked up, since any operator may have been the subject of a
    chain that happened to hold a known fault.
    """
    setup, seen = replace(result.setup, passed_before=False), {fingerprint(result.case)}
    best = result.culprit or result
    while best.case.is_chain and best.answer.kind == "defined":
        for case in cutting.parts(best.case):
            if (mark := fingerprint(case)) not in seen:
                seen.add(mark)
                (part,) = examiner.examine([case], setup)
                if part.fails and not part.is_gap:
                    best = part.culprit or part
                    break
        else:
            break
    return replace(best, setup=result.setup)

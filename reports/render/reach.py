"""What a target was asked to run, and how much of that it did."""

from collections.abc import Collection, Sequence

from reference.registry import COVERED
from reports.record.run import Record, Run
from reports.render import support, wording

_MOST_NAMED = 8


def selections(record: Record) -> list[str]:
    """Each distinct one, for a record of one target."""
    return list(dict.fromkeys(map(_selection, record.runs)))


def _selection(run: Run) -> str:
    selection = run.selection
    if not selection.operators:
        return "not recorded" if run.needs_device else f"the cases given to {run.command}"
    operators = ", ".join(selection.operators)
    if len(selection.operators) > _MOST_NAMED:
        is_all = set(selection.operators) == set(COVERED)
        operators = f"{'all ' if is_all else ''}{len(selection.operators)} operators"
    parts = [
        operators,
        name_opsets(selection.opsets),
        ", ".join(selection.types) or "all types",
        ", ".join(selection.modes) or "all modes",
    ]
    parts += ["with graphs"] if selection.graphs else []
    parts += [f"only cases past 2^{selection.huge_power} elements"] if selection.huge_power else []
    return "; ".join(parts)


def name_opsets(opsets: Collection[int]) -> str:
    return f"opset{'' if len(opsets) == 1 else 's'} {wording.ranges(opsets)}"


def reached(overview: Sequence[support.Overview]) -> str:
    """For example: 44 of 44 cells (100%): 2 fail, 42 pass."""
    statuses = {
        status: sum(each.cells.get(status, 0) for each in overview) for status in support.STATUSES
    }
    tried = sum(statuses.values())
    total = tried + sum(each.untried for each in overview)
    if not tried:
        return f"none of {wording.count(total, 'cell')}" if total else "no cell"
    # Rounded down, so that 100% means all.
    share = f"{100 * tried // total}%" if 100 * tried >= total else "under 1%"
    counts = f"{tried:,} of {wording.count(total, 'cell')} ({share}): {support.listed(statuses)}"
    return f"{counts}. The rest had no defined case" if tried < total else counts

"""Dividing an axis among many inputs or outputs."""

from reference.kit.operator import Node, Plain
from reference.kit.roles import Table
from reference.traits import Checklist
from strategies.choices import Choices
from strategies.plans import Knobs, Plan

COUNT_KNOBS: Knobs = {"count": {"two": 6, "few": 8, "one": 1, "many": 3, "dozens": 2}}
KNOBS: Knobs = {**COUNT_KNOBS, "parts": {"equal": 4, "uneven": 5, "one large": 2, "some empty": 2}}
_COUNTS = {"one": (1, 1), "two": (2, 2), "few": (3, 5), "many": (6, 18), "dozens": (30, 70)}


def count(plan: Plan, choices: Choices) -> int:
    return choices.integer(*_COUNTS[plan.knobs["count"]])


def lengths(plan: Plan, total: int, choices: Choices) -> list[int]:
    """Parts that add up to `total`, or to a little more if it has too few elements for them."""
    number, pattern = count(plan, choices), plan.knobs["parts"]
    if pattern == "equal" or not total:
        return [-(-total // number)] * number
    reach = 3 if pattern == "one large" else 2 * total // number
    found = [choices.integer(1, reach) for _ in range(number)]
    if pattern == "some empty":
        found[choices.integer(0, number - 1)] = 0
        found = [0 if choices.one_in(5) else each for each in found]
    rest = choices.integer(0, number - 1)
    found[rest] = max(found[rest] + total - sum(found), 1)
    return found


def with_a_long_part(table: Table[Plain], choices: Choices, *, are_halves: bool) -> Table[Plain]:
    """The table's axis as one of two parts. The other is even, so the whole is odd too.

    With `are_halves`, they are as equal as an odd length allows.
    """
    rows, length = list(table.rows), table.rows[table.axis].length
    found = [length, length - 1]
    if not are_halves:
        found = choices.shuffled([length, choices.pick((2, length - 1))])
    rows[table.axis] = Plain(sum(found))
    return Table(tuple(rows), table.axes, parts=tuple(found))


def traits(node: Node[Plain]) -> Checklist:
    return Checklist(
        structural={"an empty part": 0 in node.parts},
        notable={"parts of different lengths": len(set(node.parts)) > 1},
        incidental={"a part longer than 1": max(node.parts) > 1},
    )


def halved(*lengths: int) -> Table[Plain]:
    """For a huge case in which only the whole is past a power of two."""
    last = lengths[-1]
    parts = (last // 2, last - last // 2)
    return Table(tuple(map(Plain, lengths)), (len(lengths) - 1,), parts=parts)


def lopsided(*lengths: int) -> Table[Plain]:
    """For one in which a part is past it too."""
    axis = (len(lengths) - 1) // 2
    return Table(tuple(map(Plain, lengths)), (axis,), parts=(1, lengths[axis] - 1))

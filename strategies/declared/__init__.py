"""The one recipe of all operators that are declared with `reference.rules`."""

from strategies.declared import drawing, edits
from strategies.recipe import Recipe, never


def recipe_of(op: str) -> Recipe:
    return Recipe(
        op,
        drawing.build,
        drawing.plainest,
        edits.traits,
        own_knobs=drawing.knobs(op),
        fill=drawing.fill,
        flawed=edits.flawed,
        smaller=edits.smaller,
        nearby=edits.nearby,
        other_ranks=edits.other_ranks,
        is_impossible=never,
        per_cell=96,
    )

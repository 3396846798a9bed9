"""The recipe of each operator, from the module that `reference.registry` names for it."""

from importlib import import_module

from reference.registry import COVERED, REGISTRATIONS, Registration
from strategies.declared import recipe_of
from strategies.recipe import Recipe


def _recipe(registration: Registration) -> Recipe:
    recipes: tuple[Recipe, ...] = import_module(f"{__name__}.{registration.module}").RECIPES
    return next(each for each in recipes if each.op == registration.op)


class _Recipes(dict[str, Recipe]):
    def __missing__(self, op: str) -> Recipe:
        """An operator may be declared at any time."""
        return self.setdefault(op, recipe_of(op))


RECIPES = _Recipes({op: _recipe(REGISTRATIONS[op]) for op in COVERED})

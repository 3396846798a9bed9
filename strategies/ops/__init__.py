"""The recipe of each operator, from the module that `reference.registry` names for it."""

from importlib import import_module

from reference.registry import REGISTRATIONS, Registration
from strategies.recipe import Recipe


def _recipe(registration: Registration) -> Recipe:
    recipes: tuple[Recipe, ...] = import_module(f"{__name__}.{registration.module}").RECIPES
    return next(each for each in recipes if each.op == registration.op)


RECIPES = {op: _recipe(each) for op, each in REGISTRATIONS.items()}

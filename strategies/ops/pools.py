"""MaxPool and AveragePool. They are drawn only beside other nodes so far, and edited as usual."""

from strategies.recipe import with_dimensions

RECIPES = (with_dimensions("MaxPool"), with_dimensions("AveragePool"))

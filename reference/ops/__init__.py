"""The rules of the operators. `reference.registry` lists them."""

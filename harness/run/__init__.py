"""The runner, what drives it, and the keeping of its record."""

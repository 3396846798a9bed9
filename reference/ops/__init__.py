"""The operators that the reference knows."""

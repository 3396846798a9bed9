"""The operators that cases are drawn for."""

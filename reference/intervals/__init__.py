"""Floating-point results as intervals. docs/floats.md has the policy, and its basis."""

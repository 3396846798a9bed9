"""Graphs: the graphs that `--graphs` grows around a subject, and how they shrink."""

"""Starting a target in a process of its own, and running models on it."""

"""Running the same cases on several builds of a target, to see what changed between them."""

"""What a run found, as data, and the files that keep it."""

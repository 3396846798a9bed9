"""For a runtime without Python: `export` writes cases to files, and `judge` reads its answers."""

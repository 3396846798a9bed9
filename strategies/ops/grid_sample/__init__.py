"""GridSample, which is no table of rows and has hooks of its own."""

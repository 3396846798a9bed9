"""GridSample, which is no table of rows."""

"""ScatterElements and ScatterND."""

"""What measures the project itself. It runs from a checkout, and is not in the wheel."""

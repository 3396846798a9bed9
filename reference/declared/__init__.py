"""What stands behind `reference.rules`: operators that are declared in a few lines."""

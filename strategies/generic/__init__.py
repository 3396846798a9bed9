"""What serves every operator, given its roles and rows."""

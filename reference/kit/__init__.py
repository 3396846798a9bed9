"""What an operator's rule is written with. It knows no operator."""

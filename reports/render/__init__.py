"""Text, pages and reproducers, made from the record."""
